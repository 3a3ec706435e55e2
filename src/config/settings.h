#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

// Every configuration key is declared once, in the list above its struct:
//
//   KEY(type, name, default, constraint, help)    the field `name`, and the key of that name
//   GROUP(type, name, key_prefix[, initializer])  a nested struct, whose keys get the prefix
//
// `constraint` is Range(min, max), OneOf(choices...), Path() or Any(). `help` is Markdown, with links relative to
// docs/. The fields, parsing, validation, config.toml, run.json, --help and the tables of docs/settings.md follow from
// the lists. After a change, build the target `update_settings_page`. A new struct also needs one line in schema.cpp.
//
// The defaults are the papers' values. Keys are stored in list order, and the `features` keys are hashed into the names
// of shards.

// NOLINTBEGIN(bugprone-macro-parentheses, readability-redundant-member-init, readability-redundant-string-init)
#define SED_KEY_FIELD(type, name, default_value, constraint, help) type name = default_value;
#define SED_GROUP_FIELD(type, name, key_prefix, ...) type name __VA_ARGS__;
#define SED_FIELDS(KEYS) KEYS(SED_KEY_FIELD, SED_GROUP_FIELD)
// NOLINTEND(bugprone-macro-parentheses, readability-redundant-member-init, readability-redundant-string-init)

namespace sed {

/// Maps a field of a label table, such as "onset", to the name of the column that holds it.
using ColumnNames = std::map<std::string, std::string>;

/// Maps a label to its new name.
using LabelMap = std::map<std::string, std::string>;

/// Renames or drops labels as they are read. Both members match a label exactly as it is spelled in its file.
struct LabelRules {
  LabelMap renamed;
  std::vector<std::string> ignored;
};

/// Mean and standard deviation of the training clips' log-mel values, in dB. Computed from the data, not configured.
struct Normalisation {
  double mean = 0;
  double deviation = 1;
  std::vector<double> band_means, band_deviations;  // empty unless the model normalises each band
};

#define SED_SET_KEYS(KEY, GROUP)                                                                            \
  KEY(std::string, name, "", Any(),                                                                         \
      "The dataset's name in messages and results. Empty: the name of the `audio` directory.")              \
  KEY(std::string, role, "", OneOf("strong", "weak", "unlabelled", "test"),                                 \
      "The type of its labels, or `test` for a test set. Required.")                                        \
  KEY(std::string, audio, "", Path(), "The audio directory. Labels name files relative to it. Required.")   \
  KEY(int64_t, channel, 0, Range(0, 1024), "The channel to use, numbered from 1. 0: downmix all channels.") \
  KEY(std::string, labels, "", Path(),                                                                      \
      "A label table, or a directory of label files. Empty: the label files are in the audio directory.")   \
  KEY(ColumnNames, columns, {}, Any(),                                                                      \
      "The [column names](data.md#other-tables) of its tables, if they are not recognised.")

/// One entry of [[data.sets]].
struct SetSettings {
  SED_FIELDS(SED_SET_KEYS)
};

#define SED_DATA_KEYS(KEY, GROUP)                                                                                  \
  KEY(std::string, root, "", Path(), "A directory in [DESED's layout](data.md). Same as `--data`.")                \
  KEY(std::vector<SetSettings>, sets, {}, Any(),                                                                   \
      "Datasets in [any other layout](data.md#any-other-layout). If this and `data.root` are empty, the built-in " \
      "corpus is used.")                                                                                           \
  KEY(std::string, features, "", Path(),                                                                           \
      "The directory of feature shards, which runs may share. Empty: `OUT/features`.")                             \
  KEY(std::string, edition, "newest", OneOf("newest", "2019", "2020", "2022"),                                     \
      "The DCASE edition whose strong datasets are preferred if `data.root` has several.")                         \
  KEY(double, held_out, 0.2, Range(0, 0.5),                                                                        \
      "The fraction of strongly labelled recordings that is [held out](splits.md) from training.")                 \
  KEY(std::string, selection, "held_out", Any(),                                                                   \
      "The dataset that selects the epochs, the ensemble and any tuned post-processing. It may be a test set, "    \
      "whose metrics are then optimistically biased.")                                                             \
  KEY(LabelMap, rename_labels, {}, Any(),                                                                          \
      "Maps [labels to new names](data.md#renaming-and-ignoring-labels), as in `{ Dog = \"dog\" }`.")              \
  KEY(std::vector<std::string>, ignore_labels, {}, Any(), "Labels whose events and tags are dropped.")

struct DataSettings {
  SED_FIELDS(SED_DATA_KEYS)

  [[nodiscard]] LabelRules get_label_rules() const { return {rename_labels, ignore_labels}; }
};

#define SED_FEATURE_KEYS(KEY, GROUP)                                                                             \
  KEY(int64_t, sample_rate, 16'000, Range(1000, 384'000), "Audio is resampled to this rate, in Hz.")             \
  KEY(double, clip_seconds, 10, Range(0.1, 120), "The duration of a clip, the network's input.")                 \
  KEY(int64_t, window_samples, 2048, Range(32, 65'536), "The FFT length. Must be even.")                         \
  KEY(int64_t, hop_samples, 255, Range(16, 65'536),                                                              \
      "The hop length. An output frame is four hops, but two for the light networks and eight for `crnn_2019`.") \
  KEY(int64_t, bands, 128, Range(8, 1024), "The number of mel bands. Each network requires a specific number.")  \
  KEY(std::string, mel_scale, "slaney", OneOf("slaney", "htk", "kaldi"),                                         \
      "The mel scale. `kaldi` selects [Kaldi's whole front end](formats.md#models-version-3).")

struct FeatureSettings {
  SED_FIELDS(SED_FEATURE_KEYS)

  [[nodiscard]] int64_t get_clip_sample_count() const {
    return std::llround(clip_seconds * static_cast<double>(sample_rate));
  }
  [[nodiscard]] int64_t get_frame_count() const { return 1 + get_clip_sample_count() / hop_samples; }
  [[nodiscard]] double get_hop_seconds() const {
    return static_cast<double>(hop_samples) / static_cast<double>(sample_rate);
  }
};

#define SED_MODEL_KEYS(KEY, GROUP)                                                                                 \
  KEY(std::string, network, "rcrnn", Any(),                                                                        \
      "The architecture: `rcrnn`, `rcrnn_no_cbam`, `ska_rcrnn`, `crnn` or `efficientnet_b2`; or, with 64 bands, "  \
      "`crnn_2019`, [`light_crnn` or `light_fdy`](accuracy.md#what-the-recipe-adds).")                             \
  KEY(int64_t, width, 128, Range(8, 1024),                                                                         \
      "The channel count of the widest blocks, and the GRUs' hidden size. A multiple of 8, or of 16 for "          \
      "`ska_rcrnn`. For `efficientnet_b2`, twice the feature pyramid's channel count.")                            \
  KEY(double, dropout, 0.5, Range(0, 0.95), "The dropout probability.")                                            \
  KEY(bool, gru_relu, true, Any(),                                                                                 \
      "Applies a ReLU after each GRU, as in the papers. The CRNNs never have one. `small` and `demo` disable it.") \
  KEY(std::string, normalise, "global", OneOf("global", "band", "clip"),                                           \
      "Input normalisation. `global`: one mean and standard deviation. `band`: one of each per mel band. `clip`: " \
      "each clip is scaled to [-1, 1].")                                                                           \
  KEY(bool, mask_by_tags, false, Any(),                                                                            \
      "Multiplies each frame score by its clip's tag score. Requires weak clips and `stage2.weak_weight`.")

struct ModelSettings {
  SED_FIELDS(SED_MODEL_KEYS)
};

#define SED_BATCH_KEYS(KEY, GROUP)                                                     \
  KEY(int64_t, strong, 6, Range(0, 16'384),                                            \
      "Strongly labelled clips in the global batch (over all ranks), in both stages.") \
  KEY(int64_t, weak, 6, Range(0, 16'384),                                              \
      "Weakly labelled clips in the global batch (over all ranks), in both stages.")   \
  KEY(int64_t, unlabelled, 12, Range(0, 16'384),                                       \
      "Unlabelled clips in the global batch (over all ranks), in both stages.")

struct BatchSettings {
  SED_FIELDS(SED_BATCH_KEYS)
};

#define SED_AUGMENTATION_FLAG_KEYS(KEY, GROUP)                                                         \
  KEY(bool, mixup, false, Any(), "Enables [mixup](reproduce.md#where-we-had-to-choose).")              \
  KEY(bool, shift, false, Any(),                                                                       \
      "Enables [random shifts](reproduce.md#where-we-had-to-choose) in time and frequency.")           \
  KEY(bool, specaugment, false, Any(),                                                                 \
      "Enables [SpecAugment](reproduce.md#where-we-had-to-choose)'s time and frequency masks.")        \
  KEY(bool, filteraugment, false, Any(), "Enables [FilterAugment](accuracy.md#what-the-recipe-adds).") \
  KEY(bool, stretch, false, Any(), "Enables [time stretching](accuracy.md#what-the-recipe-adds).")

/// The augmentations that a training stage applies.
struct AugmentationFlags {
  SED_FIELDS(SED_AUGMENTATION_FLAG_KEYS)
};

#define SED_STAGE1_KEYS(KEY, GROUP)                                                                                 \
  KEY(int64_t, epochs, 200, Range(1, 10'000), "The number of epochs.")                                              \
  KEY(int64_t, steps_per_epoch, 0, Range(0, 1'000'000),                                                             \
      "Steps in an epoch. 0: until the strong or the weak clips are exhausted.")                                    \
  KEY(double, learning_rate, 1e-3, Range(0, 1), "Adam's learning rate, which is multiplied by the ramp-up factor.") \
  KEY(int64_t, ramp_epochs, 50, Range(0, 10'000),                                                                   \
      "The ramp-up factor is exp(-5(1 - t)²), where t goes from 0 to 1 over this many epochs.")                     \
  KEY(double, cool_down, 0, Range(0, 1),                                                                            \
      "The final fraction of the steps, over which the learning rate decays linearly to 0. Above 0, the last "      \
      "epoch is selected, and epochs cannot be added later.")                                                       \
  KEY(bool, unlabelled, true, Any(), "Trains on the unlabelled clips. If false, only stage 2 uses them.")           \
  KEY(double, consistency_weight, 2, Range(0, 1000),                                                                \
      "The consistency loss's weight λ is this value times the ramp-up factor.")                                    \
  KEY(double, ema_decay, 0.999, Range(0, 1),                                                                        \
      "The teacher's exponential moving average is updated after every step, with the decay min(1 - 1/(step + 1), " \
      "`ema_decay`).")                                                                                              \
  KEY(std::string, teacher_noise, "none", OneOf("none", "fixed", "snr"),                                            \
      "The type of Gaussian noise on the teacher's linear mel input.")                                              \
  KEY(double, noise_deviation, 0.25, Range(0, 1000),                                                                \
      "The standard deviation of `fixed` noise, whose absolute value is added, as in the DCASE 2019 baseline.")     \
  KEY(double, noise_snr_db, 30, Range(-20, 120),                                                                    \
      "The signal-to-noise ratio of `snr` noise, relative to each band's level in each clip, as in the DCASE 2020 " \
      "baseline.")                                                                                                  \
  GROUP(AugmentationFlags, augment, "")                                                                             \
  KEY(std::string, init, "", Path(), "A sed_dist model to [fine-tune](running.md#fine-tuning). Same as `--init`.")  \
  KEY(std::string, backbone, "", Path(),                                                                            \
      "Pretrained timm weights for the [EfficientNet backbone](reproduce.md#efficientnets-backbone). Excludes "     \
      "`stage1.init`.")

struct Stage1Settings {
  SED_FIELDS(SED_STAGE1_KEYS)
};

#define SED_STAGE2_KEYS(KEY, GROUP)                                                                               \
  KEY(double, label_threshold, 0.5, Range(0, 1),                                                                  \
      "A frame score of at least this value becomes a pseudo-label of 1. `demo` uses 0.85 and `small` 0.25: see " \
      "[Accuracy](accuracy.md#the-papers-networks).")                                                             \
  KEY(bool, binarise, true, Any(),                                                                                \
      "Thresholds the pseudo-labels. If false, the frame scores are used as soft labels.")                        \
  KEY(bool, respect_tags, false, Any(),                                                                           \
      "In a weakly labelled recording, sets the scores of untagged classes to 0, and scales those of tagged "     \
      "classes to a maximum of 1.")                                                                               \
  KEY(int64_t, label_passes, 1, Range(1, 100),                                                                    \
      "Monte Carlo dropout: the number of forward passes that are averaged for the pseudo-labels.")               \
  KEY(double, label_dropout, 0, Range(0, 0.95),                                                                   \
      "The dropout probability in the `stage2.label_passes` forward passes.")                                     \
  KEY(int64_t, folds, 5, Range(1, 100),                                                                           \
      "The number of cross-validation folds. With 1, a job trains on all clips, and detects no plateau.")         \
  KEY(std::vector<double>, betas, std::vector({0.3, 0.5, 0.7, 0.9, 1.0}), Range(0, 1),                            \
      "The values of β in the target β·pseudo-label + (1 - β)·prediction. `[]` disables stage 2.")                \
  KEY(int64_t, epochs, 50, Range(1, 10'000), "The maximum number of epochs of a job. The paper gives no value.")  \
  KEY(int64_t, steps_per_epoch, 0, Range(0, 1'000'000), "As `stage1.steps_per_epoch`.")                           \
  KEY(double, learning_rate, 1e-3, Range(0, 1), "The initial learning rate.")                                     \
  KEY(double, cool_down, 0, Range(0, 1), "As `stage1.cool_down`.")                                                \
  KEY(double, weak_weight, 0, Range(0, 1000), "The weight of an additional loss on the weak clips' tags.")        \
  KEY(double, plateau_factor, 0.1, Range(0, 1),                                                                   \
      "Multiplies the learning rate when the fold's validation loss plateaus. The paper gives no value.")         \
  KEY(int64_t, plateau_patience, 3, Range(0, 10'000),                                                             \
      "The number of epochs without a new minimum loss that do not yet count as a plateau. The paper gives no "   \
      "value.")                                                                                                   \
  KEY(int64_t, plateau_reductions, 3, Range(1, 10'000),                                                           \
      "A job stops at this number of learning-rate reductions. The paper gives no value.")                        \
  GROUP(AugmentationFlags, augment, "")

struct Stage2Settings {
  SED_FIELDS(SED_STAGE2_KEYS)
};

#define SED_AUGMENT_KEYS(KEY, GROUP)                                                                               \
  KEY(double, mixup_alpha, 0.2, Range(0.01, 4), "Mixup weights are drawn from Beta(α, α) with this α.")            \
  KEY(double, mixup_share, 0.5, Range(0, 1), "The fraction of batches that use mixup.")                            \
  KEY(double, shift_frames, 32, Range(0, 100'000),                                                                 \
      "The standard deviation of the time shift, in input frames. The paper gives no value.")                      \
  KEY(double, shift_bands, 4, Range(0, 1024),                                                                      \
      "The standard deviation of the frequency shift, in mel bands. The paper gives no value.")                    \
  KEY(int64_t, masks, 2, Range(0, 100), "The number of SpecAugment masks on each axis. The paper gives no value.") \
  KEY(int64_t, mask_frames, 20, Range(0, 100'000),                                                                 \
      "The maximum length of a time mask, in input frames. The paper gives no value.")                             \
  KEY(int64_t, mask_bands, 12, Range(0, 1024),                                                                     \
      "The maximum width of a frequency mask, in mel bands. The paper gives no value.")                            \
  KEY(double, filter_db, 6, Range(0, 60), "FilterAugment's maximum gain or attenuation, in dB.")                   \
  KEY(double, stretch_ratio, 1.35, Range(1, 4),                                                                    \
      "The maximum factor by which a clip is stretched or compressed in time.")

/// Augmentation strengths.
struct AugmentSettings {
  SED_FIELDS(SED_AUGMENT_KEYS)
};

#define SED_MUON_KEYS(KEY, GROUP)                                                                                  \
  KEY(double, scale, 0, Range(0, 100),                                                                             \
      "Above 0, [Muon](accuracy.md#what-the-recipe-adds) updates the weight matrices and convolution kernels, by " \
      "about this value times the learning rate. 0: only Adam is used.")                                           \
  KEY(double, weight_decay, 0.1, Range(0, 1),                                                                      \
      "The weight decay of Muon's parameters, which is multiplied by the learning rate.")

struct MuonSettings {
  SED_FIELDS(SED_MUON_KEYS)
};

#define SED_ENSEMBLE_KEYS(KEY, GROUP)                                                                            \
  KEY(int64_t, top_k, 0, Range(0, 100),                                                                          \
      "The candidate ensembles are the best k jobs, for each k up to this value. 0: one candidate for each β, "  \
      "made of its folds.")                                                                                      \
  KEY(bool, compare_stage1, true, Any(),                                                                         \
      "Makes the stage-1 student the final model if it outscores every ensemble on the selection set. False in " \
      "the papers' configurations. A run that began with false keeps it, and warns if it is given true.")

struct EnsembleSettings {
  SED_FIELDS(SED_ENSEMBLE_KEYS)
};

#define SED_DISTIL_KEYS(KEY, GROUP)         \
  KEY(int64_t, epochs, 0, Range(0, 10'000), \
      "Above 0, the ensemble is [distilled](running.md#the-steps) into one network, for this many stage-2 epochs.")

struct DistilSettings {
  SED_FIELDS(SED_DISTIL_KEYS)
};

#define SED_EVENT_RULE_KEYS(KEY, GROUP)                                                                         \
  KEY(double, threshold, 0.5, Range(0, 1), "A frame is active if its filtered score exceeds this value.")       \
  KEY(int64_t, median_frames, 7, Range(0, 1001),                                                                \
      "The median filter's length in output frames. Must be odd. 0: for each class, the papers' 7, or less if " \
      "necessary for 90% of its events to be at least that long.")                                              \
  KEY(int64_t, box_frames, 0, Range(0, 1000),                                                                   \
      "Above 0, scores are converted to [bounding boxes](accuracy.md#from-scores-to-events) before the median " \
      "filter, by a step filter with this many output frames on each side.")                                    \
  KEY(double, merge_ratio, 3, Range(1, 1000),                                                                   \
      "Two boxes merge if the maximum score of each is below this value times the minimum score between them.")

/// Post-processing parameters that convert one class's frame scores to events.
struct EventRule {
  SED_FIELDS(SED_EVENT_RULE_KEYS)
};

#define SED_EVENT_KEYS(KEY, GROUP)                                                                               \
  GROUP(EventRule, rule, "", {.median_frames = 0})                                                               \
  KEY(bool, tune, false, Any(),                                                                                  \
      "[Tunes](accuracy.md#from-scores-to-events) the other four `events` keys for each class on the selection " \
      "set, for every model that the run saves.")

/// `rule` applies to all classes. Its `median_frames` defaults to 0 here, which is resolved from the training data.
struct EventSettings {
  SED_FIELDS(SED_EVENT_KEYS)
};

#define SED_RUN_KEYS(KEY, GROUP)                                                                                    \
  KEY(std::string, device, "auto", OneOf("auto", "cpu", "cuda", "emulated"),                                        \
      "`auto` uses GPUs if the build and the host have them. `emulated` is for "                                    \
      "[tests](gpu.md#what-is-tested-without-a-gpu).")                                                              \
  KEY(int64_t, threads, 0, Range(0, 1024),                                                                          \
      "Threads per rank. 0: `OMP_NUM_THREADS`, or else the rank's share of the physical cores available to it.")    \
  KEY(bool, cuda_kernels, false, Any(),                                                                             \
      "Uses fused CUDA kernels between cuDNN's convolutions and, up to width 128, a GRU kernel that processes all " \
      "frames in one launch. If false, LibTorch's operators are used, whose dropout masks alone cause gigabytes "   \
      "of memory traffic per step.")                                                                                \
  KEY(bool, cuda_graphs, false, Any(),                                                                              \
      "Captures a training step (teacher, student, backward pass, all-reduce, Adam and moving average) as one "     \
      "CUDA graph, and the evaluation of a batch as another. May double the memory of a step.")                     \
  KEY(bool, resident, true, Any(),                                                                                  \
      "Caches the features on the GPU if they fit in half of its free memory, at 161 kB per clip. "                 \
      "Otherwise batches are prefetched through pinned memory, two steps ahead.")                                   \
  KEY(std::string, gpu_sums, "auto", OneOf("auto", "nccl", "mpi"),                                                  \
      "The all-reduce backend for GPU tensors. `mpi` copies through host memory, so a step on several ranks is "    \
      "not captured as a CUDA graph. `auto`: NCCL, or MPI if any ranks share a GPU.")                               \
  KEY(int64_t, ranks_per_gpu, 1, Range(1, 64), "The number of ranks that may share a GPU. Useful only for tests.")  \
  KEY(int64_t, jobs_per_rank, 1, Range(1, 8),                                                                       \
      "Concurrent stage-2 jobs per rank, which share one copy of the features. `sed_dist bench --task stage2 "      \
      "--jobs N` shows whether more jobs raise the total throughput.")                                              \
  KEY(double, checkpoint_seconds, 300, Range(0, 86'400),                                                            \
      "The maximum interval between checkpoints. One is also written after every epoch.")                           \
  KEY(double, deadline_seconds, 600, Range(1, 86'400),                                                              \
      "The timeout after which a rank that waits for other ranks aborts the job.")                                  \
  KEY(bool, metrics, true, Any(), "Each rank serves [Prometheus metrics](monitoring.md).")                          \
  KEY(std::string, metrics_host, "127.0.0.1", Any(),                                                                \
      "The address that the metrics servers listen on. `0.0.0.0`: all interfaces.")                                 \
  KEY(int64_t, metrics_port, 0, Range(0, 65'535),                                                                   \
      "The port of a host's first rank. Its other ranks use the following ports. 0: any free port.")                \
  KEY(std::string, metrics_targets, "", Path(),                                                                     \
      "The directory for Prometheus target files. Empty: `sed_dist/targets` in `XDG_STATE_HOME`, or in "            \
      "`~/.local/state`.")

/// Execution options. None of them changes the experiment.
struct RunSettings {
  SED_FIELDS(SED_RUN_KEYS)
};

#define SED_TOP_LEVEL_KEYS(KEY, GROUP)                                                                             \
  KEY(int64_t, seed, 0, Range(0, INT64_MAX),                                                                       \
      "Determines the initial weights, splits, batches, dropout, noise and augmentation.")                         \
  KEY(std::string, precision, "auto", OneOf("auto", "bf16", "fp32", "fp64"),                                       \
      "`bf16` stores the convolutional blocks' activations in bfloat16 during training and per-epoch evaluation; " \
      "weights, pseudo-labels and final scores stay in fp32. `fp64` runs the reference operators, for "            \
      "verification. `auto`: `bf16`, or the precision that the run began with.")                                   \
  GROUP(DataSettings, data, "data.")                                                                               \
  GROUP(FeatureSettings, features, "features.")                                                                    \
  GROUP(ModelSettings, model, "model.")                                                                            \
  GROUP(BatchSettings, batch, "batch.")                                                                            \
  GROUP(Stage1Settings, stage1, "stage1.")                                                                         \
  GROUP(Stage2Settings, stage2, "stage2.")                                                                         \
  GROUP(AugmentSettings, augment, "augment.")                                                                      \
  GROUP(MuonSettings, muon, "muon.")                                                                               \
  GROUP(EnsembleSettings, ensemble, "ensemble.")                                                                   \
  GROUP(DistilSettings, distil, "distil.")                                                                         \
  GROUP(EventSettings, events, "events.")                                                                          \
  GROUP(RunSettings, run, "run.")

struct Settings {
  SED_FIELDS(SED_TOP_LEVEL_KEYS)

  /// Checks the constraints between keys. `set_field` checks the range of each individual key.
  void validate() const;
};

}  // namespace sed
