#include "data/shard.h"

#include <hdf5.h>
#include <highfive/highfive.hpp>

#include <algorithm>

#include "base/hash.h"
#include "base/io_retry.h"
#include "base/json.h"
#include "config/schema.h"
#include "serialization/file_format.h"

namespace sed {
namespace {

// Version 2 adds the groups soft_events and soft_tags. A shard without soft labels is written as version 1.
constexpr FileFormat kShardFormat{"sed_dist shard", 2};

// HDF5 skips a "user block" of this size. A shard's user block holds JSON with the format and a checksum of the rest of
// the file, so corruption is detected before HDF5 parses anything.
constexpr size_t kUserBlockBytes = 512;

void check_hdf5_result(int64_t result) {
  if (result < 0) throw Error(ExitStatus::kFailure, "HDF5 could not assemble a shard");
}

/// HDF5 cannot recover from a full disk, so it writes only to `image`, which must outlive the HDF5 file object.
struct InMemoryProperty {
  std::string* image;

  void apply(hid_t property_list) const {
    static constexpr auto kResize = [](void*, size_t size, H5FD_file_image_op_t, void* buffer) -> void* {
      static_cast<std::string*>(buffer)->resize(size);
      return static_cast<std::string*>(buffer)->data();
    };
    H5FD_file_image_callbacks_t callbacks{
        .image_malloc = [](size_t size, H5FD_file_image_op_t operation,
                           void* buffer) { return kResize(nullptr, size, operation, buffer); },
        .image_realloc = kResize,
        .image_free = [](void*, H5FD_file_image_op_t, void*) { return herr_t{0}; },
        .udata_copy = [](void* buffer) { return buffer; },
        .udata_free = [](void*) { return herr_t{0}; },
        .udata = image};
    check_hdf5_result(H5Pset_fapl_core(property_list, /*increment=*/4096, /*backing_store=*/false));
    check_hdf5_result(H5Pset_file_image_callbacks(property_list, &callbacks));
  }
};

/// Prevents HDF5 from writing fill values when it allocates a dataset.
struct NoFillProperty {
  static void apply(hid_t property_list) { check_hdf5_result(H5Pset_fill_time(property_list, H5D_FILL_TIME_NEVER)); }
};

/// Aligns datasets to 8 bytes, because the features are read in place from the memory mapping.
struct AlignmentProperty {
  static void apply(hid_t property_list) { check_hdf5_result(H5Pset_alignment(property_list, 1, 8)); }
};

/// Disables file locking: shards are immutable, and many cluster file systems do not support locks.
struct NoLockingProperty {
  static void apply(hid_t property_list) { check_hdf5_result(H5Pset_file_locking(property_list, false, true)); }
};

/// IEEE binary16, which h5py reads as float16.
struct Float16 : HighFive::DataType {
  Float16() {
    _hid = H5Tcopy(H5T_IEEE_F32LE);
    check_hdf5_result(H5Tset_fields(_hid, 15, 10, 5, 0, 10));
    check_hdf5_result(H5Tset_size(_hid, 2));
    check_hdf5_result(H5Tset_ebias(_hid, 15));
  }
};

struct LabelRow {
  uint64_t recording_index;
  double onset_seconds;
  double offset_seconds;
  std::string label;
  double confidence = 1;
};

/// A vector of structs is stored as an HDF5 group with one dataset per member. The `visit_*_columns` functions list the
/// members for both reading and writing.
void visit_recording_columns(const auto& visit_column) {
  visit_column("name", &Recording::name);
  visit_column("duration_seconds", &Recording::duration_seconds);
  visit_column("clips", &Recording::clip_count);
  visit_column("sound_hash", &Recording::audio_hash);
  visit_column("problem", &Recording::skip_reason);
}
void visit_tag_columns(const auto& visit_column) {
  visit_column("recording", &LabelRow::recording_index);
  visit_column("label", &LabelRow::label);
}
void visit_event_columns(const auto& visit_column) {
  visit_tag_columns(visit_column);
  visit_column("onset_seconds", &LabelRow::onset_seconds);
  visit_column("offset_seconds", &LabelRow::offset_seconds);
}
void visit_soft_label_columns(const auto& visit_event_column, const auto& visit_tag_column) {
  visit_event_columns(visit_event_column);
  visit_event_column("confidence", &LabelRow::confidence);
  visit_tag_columns(visit_tag_column);
  visit_tag_column("confidence", &LabelRow::confidence);
}

template <class Row>
auto make_column_writer(HighFive::File& file, const std::string& group, const std::vector<Row>& rows) {
  return [&file, &rows, group](const char* name, auto member) {
    std::vector<std::remove_cvref_t<decltype(rows[0].*member)>> values;
    values.reserve(rows.size());
    for (const Row& row : rows) values.push_back(row.*member);
    file.createDataSet(group + '/' + name, values);
  };
}

template <class Row>
auto make_column_reader(const HighFive::File& file, const std::string& group, std::vector<Row>& rows) {
  return [&file, &rows, group](const char* name, auto member) {
    std::vector<std::remove_cvref_t<decltype(rows[0].*member)>> values;
    const HighFive::DataSet column = file.getDataSet(group + '/' + name);
    if (column.getElementCount() > 0) column.read(values);
    rows.resize(values.size());
    for (size_t i = 0; i < rows.size(); ++i) rows[i].*member = std::move(values[i]);
  };
}

bool has_soft_labels(const ShardIndex& index) {
  return std::ranges::any_of(index.recordings, [](const Recording& recording) {
    return !recording.soft_events.empty() || !recording.soft_tags.empty();
  });
}

void write_soft_labels(HighFive::File& file, const ShardIndex& index) {
  std::vector<LabelRow> events;
  std::vector<LabelRow> tags;
  for (uint64_t i = 0; i < index.recordings.size(); ++i) {
    for (const auto& [event, confidence] : index.recordings[i].soft_events)
      events.push_back({i, event.onset_seconds, event.offset_seconds, event.label, confidence});
    for (const auto& [tag, confidence] : index.recordings[i].soft_tags) tags.push_back({i, 0, 0, tag, confidence});
  }
  visit_soft_label_columns(make_column_writer(file, "soft_events", events),
                           make_column_writer(file, "soft_tags", tags));
}

void read_soft_labels(const HighFive::File& file, ShardIndex& index) {
  std::vector<LabelRow> events;
  std::vector<LabelRow> tags;
  visit_soft_label_columns(make_column_reader(file, "soft_events", events),
                           make_column_reader(file, "soft_tags", tags));
  for (const auto& [i, onset, offset, label, confidence] : events)
    index.recordings.at(i).soft_events.emplace_back(Event{onset, offset, label}, confidence);
  for (const LabelRow& tag : tags) index.recordings.at(tag.recording_index).soft_tags[tag.label] = tag.confidence;
}

void write_index(HighFive::File& file, const ShardIndex& index) {
  std::vector<LabelRow> events;
  std::vector<LabelRow> tags;
  for (uint64_t i = 0; i < index.recordings.size(); ++i) {
    for (const auto& [onset, offset, label] : index.recordings[i].events) events.push_back({i, onset, offset, label});
    for (const std::string& tag : index.recordings[i].tags) tags.push_back({i, 0, 0, tag});
  }
  visit_recording_columns(make_column_writer(file, "recordings", index.recordings));
  make_column_writer(file, "recordings", index.recordings)("warning", &Recording::warning);
  visit_event_columns(make_column_writer(file, "events", events));
  visit_tag_columns(make_column_writer(file, "tags", tags));
  if (has_soft_labels(index)) write_soft_labels(file, index);
  file.createDataSet("band_sums", index.band_sums);
  file.createDataSet("band_square_sums", index.band_square_sums);
}

ShardIndex read_index(const HighFive::File& file) {
  ShardIndex index;
  std::vector<LabelRow> events;
  std::vector<LabelRow> tags;
  visit_recording_columns(make_column_reader(file, "recordings", index.recordings));
  if (file.exist("recordings/warning"))
    make_column_reader(file, "recordings", index.recordings)("warning", &Recording::warning);
  visit_event_columns(make_column_reader(file, "events", events));
  visit_tag_columns(make_column_reader(file, "tags", tags));
  for (const LabelRow& event : events)
    index.recordings.at(event.recording_index)
        .events.push_back({event.onset_seconds, event.offset_seconds, event.label});
  for (const LabelRow& tag : tags) index.recordings.at(tag.recording_index).tags.push_back(tag.label);
  if (file.exist("soft_events")) read_soft_labels(file, index);
  file.getDataSet("band_sums").read(index.band_sums);
  file.getDataSet("band_square_sums").read(index.band_square_sums);
  return index;
}

/// The bytes of a shard's HDF5 file that precede and follow the feature values.
struct ShardEnvelope {
  std::string before_features, after_features;
};

ShardEnvelope build_shard_envelope(const fs::path& path, const ShardIndex& index, const FeatureSettings& settings) {
  size_t clip_count = 0;
  for (const Recording& recording : index.recordings) clip_count += recording.clip_count;
  const HighFive::DataSpace shape(
      {clip_count, static_cast<size_t>(settings.get_frame_count()), static_cast<size_t>(settings.bands)});
  std::string image;
  size_t features_offset = 0;
  {
    HighFive::FileAccessProps access_properties;
    access_properties.add(InMemoryProperty{&image});
    access_properties.add(AlignmentProperty());
    HighFive::File file(path.string() + ".in-memory", HighFive::File::Truncate, access_properties);
    file.createAttribute("settings", get_section_fields({.features = settings}, "features").dump());
    write_index(file, index);
    HighFive::DataSetCreateProps creation_properties;
    creation_properties.add(NoFillProperty());
    const HighFive::DataSet dataset = file.createDataSet("features", shape, Float16(), creation_properties);
    file.flush();
    if (clip_count > 0) {
      // Writing one value allocates the dataset, after all metadata. Closing, unlike flushing, does not extend `image`.
      const c10::Half zero = 0.0F;
      dataset.select({0, 0, 0}, {1, 1, 1}).write_raw(&zero, Float16());
      features_offset = dataset.getOffset();
    }
  }
  const size_t features_end = features_offset + shape.getElementCount() * sizeof(c10::Half);
  image.resize(std::max(image.size(), features_offset));
  return {image.substr(0, features_offset), image.substr(std::min(features_end, image.size()))};
}

}  // namespace

void write_shard(const fs::path& path, const ShardIndex& index, std::span<const c10::Half> features,
                 const FeatureSettings& settings) {
  write_shard(path, index, [&](const ChunkVisitor& visit) { visit(as_byte_view(features)); }, settings);
}

void write_shard(const fs::path& path, const ShardIndex& index, const ChunkSource& features,
                 const FeatureSettings& settings) {
  const ShardEnvelope envelope = build_shard_envelope(path, index, settings);
  const ChunkSource body = [&](const ChunkVisitor& visit) {
    visit(envelope.before_features);
    features(visit);
    visit(envelope.after_features);
  };
  std::string header = Json{{"format", kShardFormat.name},
                            {"format_version", has_soft_labels(index) ? kShardFormat.version : 1},
                            {"checksum", to_hex(hash_chunks(body))}}
                           .dump();
  header.resize(kUserBlockBytes, ' ');
  const AtomicFile file(path);
  file.append(header);
  body([&](std::string_view chunk) { file.append(chunk); });
  file.commit();
}

void verify_shard(const fs::path& path) {
  retry_io(path, [&] {
    const InputFile file(path);
    const Json header = Json::parse(file.read_range(0, kUserBlockBytes), nullptr, false);
    if (file.get_size() <= kUserBlockBytes || !header.is_object() ||
        header.value("format", Json()) != Json(kShardFormat.name) ||
        !header.value("format_version", Json()).is_number()) {
      throw CorruptFileError(path, "the shard header is missing or invalid");
    }
    kShardFormat.validate(path, kShardFormat.name, header["format_version"]);
    const uint64_t checksum = hash_chunks([&](const ChunkVisitor& visit) {
      std::string buffer(size_t{1} << 20, '\0');
      for (size_t offset = kUserBlockBytes; offset < file.get_size(); offset += buffer.size()) {
        visit({buffer.data(), file.read_into(offset, buffer)});
      }
    });
    if (header.value("checksum", Json()) != to_hex(checksum))
      throw CorruptFileError(path, "its checksum does not match");
  });
}

Shard::Shard(const fs::path& path) : mapping_(std::make_unique<MappedFile>(path)) {
  const HighFive::SilenceHDF5 silence;
  HighFive::FileAccessProps access_properties;
  access_properties.add(NoLockingProperty());
  retry_io(path, [&] {
    try {
      const HighFive::File file(path, HighFive::File::ReadOnly, access_properties);
      index_ = read_index(file);
      const HighFive::DataSet dataset = file.getDataSet("features");
      if (dataset.getElementCount() == 0) return;
      features_ = {reinterpret_cast<const c10::Half*>(&mapping_->get_bytes().at(dataset.getOffset())),
                   dataset.getElementCount()};
    } catch (const HighFive::Exception&) {
      throw_if_transient(EIO);  // HDF5 does not return errno, and the checksum has ruled out corruption
    }
  });
}

}  // namespace sed
