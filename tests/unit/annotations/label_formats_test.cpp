#include "annotations/label_directory.h"
#include "annotations/labels.h"
#include "base/random.h"
#include "base/text.h"
#include "support/support.h"

namespace sed {
namespace {

class LabelFormatsTest : public testing::Test {
 protected:
  LabelSet read_strong(std::string_view text, const std::string& filename = "pond.txt") {
    ClassVocabulary vocabulary;
    return read_label_file(directory.create_file(filename, text), LabelKind::kStrong, vocabulary, options);
  }

  Events read_events(std::string_view text) { return read_strong(text).annotations.at(0).events; }

  std::string capture_error(std::string_view text, const std::string& filename = "pond.txt") {
    return capture_input_error([&] { read_strong(text, filename); });
  }

  static std::string make_label_studio_task(const std::string& url, const std::string& annotations) {
    return format_string(R"({{"data": {{"audio": "{}"}}, "annotations": [{}]}})", url, annotations);
  }

  TemporaryDirectory directory;
  LabelOptions options;
};

TEST_F(LabelFormatsTest, ParsesEveryFormatToSameEvents) {
  const Events expected = {{1.5, 2.75, "toad"}, {4, 5.5, "grey heron"}};
  const std::vector<std::pair<std::string, std::string>> files = {
      {"dcase.txt", "pond.wav\t1.5\t2.75\ttoad\npond.wav\t4\t5.5\tgrey heron\n"},
      {"dcase.csv", "My labels\npond.wav;1,5;2,75;toad\npond.wav;4;5,5;grey heron\n"},
      {"pond.ann", "pond.wav\tpark\t1.5\t2.75\ttoad\tmixture\tp\npond.wav\tpark\t4\t5.5\tgrey heron\tmixture\tp\n"},
      {"pond.ann", "1.5\t2.75\ttoad\n4\t5.5\tgrey heron\n"},
      {"pond.lab", "1.5  2.75  toad\n4  5.5  \"grey heron\"\n"},
      {"audioset.tsv",
       "segment_id\tstart_time_seconds\tend_time_seconds\tlabel\npond\t1.5\t2.75\ttoad\npond\t4\t5.5\tgrey heron\n"},
      {"few_shot.csv",
       "Audiofilename,Starttime,Endtime,toad,grey heron\npond.wav,1.5,2.75,POS,UNK\npond.wav,4,5.5,NEG,POS\n"},
      {"pond.txt", "1.5\t2.75\ttoad\t0.51\n3\t4\ttoad\t0.5\n4\t5.5\tgrey heron\t1\n"},
      {"pond.BirdNET.results.csv",
       "Start (s),End (s),Scientific name,Common name,Confidence\n1.5,2.75,Bufo,toad,0.9\n4,5.5,Ardea,grey "
       "heron,0.8\n"},
      {"pond_annotations.csv", "name,start_seconds,stop_seconds\ntoad,1.5,2.75\ncoot,,\ngrey heron,4,5.5\n"},
      {"pond.wav.csv", "onset_s,offset_s,label\n1.5,2.75,toad\n4,5.5,grey heron\n"},
      {"vak.csv",
       "label,onset_s,offset_s,notated_path,annot_path\ntoad,1.5,2.75,pond.wav,a.csv\ngrey "
       "heron,4,5.5,pond.wav,a.csv\n"},
      {"pond.csv", "TIME,VALUE,DURATION,LABEL\n1.5,0,1.25,toad\n4.0,1,1.5,grey heron\n"},
      {"pond.csv", "1.500000000,0,1.250000000,toad\n4.000000000,1,1.500000000,grey heron\n"},
      {"other.csv", "take,start,end,label\npond.wav,1.5,2.75,toad\npond.wav,4,5.5,grey heron\n"},
      {"pond.TextGrid",
       "File type = \"ooTextFile\"\nObject class = \"TextGrid\"\nxmin = 0\nxmax = 6\ntiers? <exists>\nsize = 1\n"
       "item []:\n item [1]:\n class = \"IntervalTier\"\n name = \"a\"\n xmin = 0\n xmax = 6\n intervals: size = 3\n"
       " intervals [1]:\n xmin = 1.5\n xmax = 2.75\n text = \"toad\"\n intervals [2]:\n xmin = 2.75\n xmax = 4\n"
       " text = \" \"\n intervals [3]:\n xmin = 4\n xmax = 5.5\n text = \"grey heron\"\n"},
      {"minimal.json", R"([{"sound": "/data/local-files/?d=p%6Fnd.wav", "annotation_id": 1, "label": [
          {"start": 1.5, "end": 2.75, "labels": ["toad"]}, {"start": 4, "end": 5.5, "labels": ["grey heron"]}]}])"},
      {"export.json",
       make_label_studio_task("/data/upload/3/0a1b2c3d-pond.wav", R"({"was_cancelled": true, "result": []},
          {"result": [{"type": "labels", "value": {"start": 1.5, "end": 2.75, "labels": ["toad"]}},
                      {"type": "textarea", "value": {"start": 1.5, "end": 2.75, "text": ["far"]}},
                      {"type": "labels", "value": {"start": 4, "end": 5.5, "labels": ["grey heron"]}}]})")},
  };
  for (const auto& [filename, text] : files) {
    EXPECT_THAT(read_strong(text, filename).annotations,
                ElementsAre(testing::AnyOf(Annotation{"pond", expected}, Annotation{"pond.wav", expected})))
        << text;
  }
}

/// A random combination of delimiter, quoting, decimal mark, column order and line ending, determined by `key`.
struct TableDialect {
  RngKey key;

  [[nodiscard]] bool has_option(const char* option) const { return (key / option).uniform() < 0.5; }
  [[nodiscard]] std::string get_delimiter() const { return std::string("\t;,").substr(key.bits() % 3, 1); }

  [[nodiscard]] std::string format_cell(std::string cell, bool is_header) const {
    if (cell == "NA") return has_option("R") ? cell : "";
    if (is_header && has_option("case")) cell[0] = static_cast<char>(cell[0] - 'a' + 'A');
    if (parse_number(cell) && has_option("decimal comma")) std::ranges::replace(cell, '.', ',');
    return has_option("quotes") || cell.contains(get_delimiter()) ? '"' + cell + '"' : cell;
  }

  [[nodiscard]] std::string format_row(const StringList& row, size_t row_index) const {
    StringList cells;
    if (has_option("row names") && row_index > 0) cells.push_back(std::to_string(row_index));
    if (has_option("row names") && row_index == 0 && (get_delimiter() == "," || has_option("pandas")))
      cells.emplace_back();
    for (int64_t column = 0; column < std::ssize(row); ++column)
      cells.push_back(format_cell(row[key.permute_index(column, std::ssize(row))], row_index == 0));
    return join(cells, get_delimiter()) + (has_option("CRLF") ? "\r\n" : "\n") + (has_option("blank rows") ? "\n" : "");
  }
};

TEST_F(LabelFormatsTest, ParsesRandomDialectsIdentically) {
  const std::vector<StringList> canonical_rows = {{"filename", "onset", "offset", "event_label", "note"},
                                                  {"a b.wav", "1.5", "20.25", "big dog", "NA"},
                                                  {"quiet.wav", "NA", "NA", "NA", "ok"},
                                                  {"a b.wav", "0", "3", "é", "NA"}};
  for (int seed = 0; seed < 200; ++seed) {
    const TableDialect dialect{RngKey(seed)};
    std::string text = dialect.has_option("BOM") ? "\ufeff" : "";
    if (dialect.has_option("title")) text += "Survey, 2020\n\n";
    for (size_t row = 0; row < canonical_rows.size(); ++row) text += dialect.format_row(canonical_rows[row], row);
    ASSERT_THAT(read_strong(text).annotations,
                ElementsAre(Annotation{"a b.wav", {{0, 3, "é"}, {1.5, 20.25, "big dog"}}}, Annotation{"quiet.wav"}))
        << text;
  }
}

TEST_F(LabelFormatsTest, DirectoryWithoutLabelFilesReportsRegisteredExtensions) {
  const std::filesystem::path label_directory = directory.create_file("notes.md", "").parent_path();
  ClassVocabulary vocabulary;
  const std::string message = capture_input_error([&] { read_label_directory(label_directory, vocabulary, options); });
  for (const char* extension : {".txt", ".tsv", ".csv", ".ann", ".lab", ".TextGrid", ".json"})
    EXPECT_TRUE(message.contains(extension)) << message;
}

TEST_F(LabelFormatsTest, ReadsPointLabels) {
  for (const char* text : {"2.5\t2.5\tclick\n", "TIME,LABEL\n2.5,click\n", "2.500000000,click\n",
                           R"("ooTextFile" "TextGrid" 0 6 <exists> 1 "TextTier" "a" 0 6 1 2.5 "click" ! 7 "x")"})
    EXPECT_THAT(read_events(text), ElementsAre(Event{2.5, 2.5, "click"})) << text;
}

TEST_F(LabelFormatsTest, RavenPreservesQuotesDirectoriesAndFrequencyBands) {
  const LabelSet labels = read_strong(
      "Selection\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tBegin File\tBegin Path\t"
      "File Offset (s)\tCommon Name\tSpecies Code\tNotes\n"
      "1\t1\t2\t100\t900\t6.wav\tC:\\north\\6.wav\t1\ttoad\tt\t\"\n"
      "2\t61\t62\t100\t900\t6.wav\tC:\\south\\6.wav\t1\ttoad\tt\t\"\n"
      "3\t120\t123\t0\t0\t7.wav\tC:\\south\\7.wav\t0\tnocall\tnocall\n");
  EXPECT_THAT(labels.annotations,
              ElementsAre(Annotation{"C:/north/6.wav", {{1, 2, "toad"}}},
                          Annotation{"C:/south/6.wav", {{1, 2, "toad"}}}, Annotation{"C:/south/7.wav"}));
  EXPECT_EQ(labels.bands.at("toad").at(1).high_hertz, 900);
}

TEST_F(LabelFormatsTest, ReportsOmittedRows) {
  for (const char* text : {"Begin Time (s)\tEnd Time (s)\tSpecies\n1\t2\t\n3\t4\ttoad\n", "3\t4\ttoad\n1\t2\t\n",
                           "filename,onset,offset,event_label\na,1,2,NA\na,3,4,toad\n",
                           "Audiofilename,Starttime,Endtime,toad\na,1,2,UNK\na,3,4,POS\n"}) {
    const LabelSet labels = read_strong(text);
    EXPECT_THAT(labels.annotations.at(0).events, ElementsAre(Event{3, 4, "toad"})) << text;
    EXPECT_THAT(labels.omissions, ElementsAre(testing::Pair(testing::_, ElementsAre(testing::EndsWith("pond.txt:2")))));
  }
  const LabelSet labels = read_strong('[' + make_label_studio_task("a.wav", "") + ',' +
                                      make_label_studio_task("b.wav", R"({"result": []})") + ']');
  EXPECT_THAT(labels.annotations, ElementsAre(Annotation{"b.wav"}));
  EXPECT_THAT(labels.omissions.at("tasks without an annotation"), ElementsAre(HasSubstr("task 1 of 2")));
}

TEST_F(LabelFormatsTest, ErrorsNameFileLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> errors = {
      {"Begin Time (s)\tEnd Time (s)\tSpecies\tCall Type\n1\t2\ttoad\tsong\n",
       ":2: the columns 'Species' and 'Call Type'"},
      {"Selection\tView\tBegin Time (s)\tEnd Time (s)\tLabel\n1\tWaveform\t1\t2\t3\tx\n",
       ":2: Selection is 'Waveform'"},
      {"Begin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tLabel\n1\t2\ta\t1\tx\n61\t62\ta\t1\tx\n",
       ":3: two recordings are named 'a'"},
      {"1,200\t1,300\ttoad\n10.5\t12\ttoad\n", ":1: '1,200' is ambiguous"},
      {"1\t2\tdog\n3\t4\tDog\n", ":2. Use one spelling"},
      {"1\t2\tdog\n3\t4\tcaf\xe9\n", ":2: this is not UTF-8"},
      {"-0.01\t2\tdog\n", ":1: column 1 is '-0.01'"},
      {"1:05\t1:07\tdog\n", ":1: column 1 is '1:05'"},
      {"1\t2\tdog\t85\n", ":1: column 4 is '85', but a confidence"},
      {"1.5,2.5,0.9,dog\n", ":1: the table has no header"},
      {"1.5,3,0.25\n", ":1: the table has no header"},
      {"1,5,2,5,dog\n", ":1: the table has no header"},
      {"Von\tBis\tArt\n1\t2\tdog\n", ":1: found no 'onset' column among: Von, Bis, Art"},
      {"time,until,label\n1,2,dog\n", ":1: found no 'offset' column"},
      {"a,1,2,dog\nfilename,onset,offset,event_label\n", ":1: this row is above the header"},
      {"start,end,label\n1,2,\"dog\n", ":2: a quote opens in label"},
      {"Audiofilename,Starttime,Endtime,Q\na,1,2,POS\na,3,4,yes\n", ":3: Q is 'yes'"},
      {"\"ooTextFile\" \"TextGrid\" 0 6 <exists> 1\n\"TextTier\" \"a\" 0 6 2 1 \"x\"",
       ":2: expected a number, but the file"},
      {'[' + make_label_studio_task("a.wav", R"({"result": []}, {"result": []})") + ']',
       ", task 1 of 1: the task has 2 annotations"},
  };
  for (const auto& [text, message] : errors) EXPECT_THAT(capture_error(text), HasSubstr("pond.txt" + message));
}

TEST_F(LabelFormatsTest, OptionsNameColumnsAndRenameOrIgnoreLabels) {
  options = {.columns = {{"onset", "von"}, {"duration", "Dauer"}, {"event_label", "species"}, {"confidence", ""}},
             .rules = {.renamed = {{"Dog", "dog"}}, .ignored = {"wind"}}};
  EXPECT_THAT(read_events("Von;Dauer;Species;Type;Confidence\n1;2;Dog;a;5\n2;1;wind;b;4\n5;1;dog;c;0\n"),
              ElementsAre(Event{1, 3, "dog"}, Event{5, 6, "dog"}));
  EXPECT_THAT(capture_error("start,end,species\n1,2,dog\n"), HasSubstr("expected one 'von' column"));
  options.columns["start"] = "von";
  EXPECT_THAT(capture_error(""), HasSubstr("the field 'start', but the fields are"));
}

TEST_F(LabelFormatsTest, WeakTablesMatchKnownClassesFirst) {
  ClassVocabulary vocabulary;
  read_labels(directory.create_file("strong.txt", "1\t2\tBaby cry, infant cry\n"), LabelKind::kStrong, vocabulary);
  for (const char* text : {"filename\tevent_labels\na.wav\tdog,Baby cry, infant cry, cat\nb.wav\tNA\n",
                           "a.wav,\"cat,dog,Baby cry, infant cry\"\nb.wav\n",
                           "file;label;confidence\na.wav;cat,dog;1\na.wav;Baby cry, infant cry;0,6\nb.wav;cat;0\n"}) {
    EXPECT_THAT(read_labels(directory.create_file("weak.tsv", text), LabelKind::kWeak, vocabulary),
                ElementsAre(Annotation{"a.wav", {}, {"Baby cry, infant cry", "cat", "dog"}}, Annotation{"b.wav"}))
        << text;
  }
}

TEST_F(LabelFormatsTest, IgnoresAudioSetNotPresentRows) {
  const LabelSet labels = read_strong(
      "segment_id\tstart_time_seconds\tend_time_seconds\tlabel\tpresent\n"
      "a_0\t0\t0.96\ttoad\tNOT_PRESENT\na_0\t0.96\t1.92\ttoad\tPRESENT\nb_0\t0\t0.96\ttoad\tNOT_PRESENT\n");
  ASSERT_EQ(labels.annotations.size(), 2);
  EXPECT_THAT(labels.annotations[0].events, ElementsAre(Event{0.96, 1.92, "toad"}));
  EXPECT_THAT(labels.annotations[1].events, testing::IsEmpty());
}

TEST_F(LabelFormatsTest, ReportsFewShotRowWithoutState) {
  const LabelSet labels = read_strong("Audiofilename,Starttime,Endtime,Q\na.wav,1,2,POS\nTotal,1,2,\n");
  ASSERT_EQ(labels.annotations.size(), 1);
  EXPECT_THAT(labels.annotations[0].events, ElementsAre(Event{1, 2, "Q"}));
  EXPECT_THAT(labels.omissions.at("rows without POS, NEG or UNK"), ElementsAre(HasSubstr("pond.txt:3")));
}

TEST_F(LabelFormatsTest, AcceptsConfidenceAboveOneByRoundingError) {
  EXPECT_THAT(read_events("0\t1\ttoad\t1.0000000000000002\n1\t2\ttoad\t0.2\n"), ElementsAre(Event{0, 1, "toad"}));
  EXPECT_THAT(capture_error("0\t1\ttoad\t1.1\n"), HasSubstr("from 0 to 1"));
}

TEST_F(LabelFormatsTest, ClampsSlightlyNegativeLabelStudioOnset) {
  const auto make_export = [](double start) {
    const std::string result = format_string(R"({{"value": {{"start": {}, "end": 2, "labels": ["toad"]}}}})", start);
    return "[" + make_label_studio_task("pond.wav", R"({"result": [)" + result + "]}") + "]";
  };
  EXPECT_THAT(read_events(make_export(-0.02)), ElementsAre(Event{0, 2, "toad"}));
  EXPECT_THAT(capture_error(make_export(-1)), HasSubstr("a time must be from 0"));
}

}  // namespace
}  // namespace sed
