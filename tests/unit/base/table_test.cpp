#include "base/table.h"

#include "base/random.h"
#include "support/support.h"

namespace sed {
namespace {

/// Parses `text` as a table and returns "filename|onset;" for each row.
std::string parse_names_and_onsets(std::string_view text) {
  const TemporaryDirectory directory;
  const Table table(directory.create_file("t.tsv", text), {"filename"});
  std::string rows;
  for (const Table::Row& row : table.rows()) {
    rows += format_string("{}|{};", table.get_identifier(row, table.get_column_index("filename")),
                          table.get_seconds(row, table.get_column_index("onset")));
  }
  return rows;
}

TEST(Table, ParsesEveryDialectIdentically) {
  for (const char* text : {
           "filename\tonset\na b.wav\t1.5\nç.wav\t2\n",
           "Onset\textra\tFILENAME\n1.5\tx\ta b.wav\n2\t\tç.wav",
           "filename,onset,\na b.wav,1.5,0\nç.wav,2,1\n",
           ",filename,onset\n0,a b.wav,1.5\n1,ç.wav,2.0\n",
           "filename;onset\r\na b.wav;1,5\r\n;\r\nç.wav;2\r\n\r\n",
           "\ufeff\"filename\",\"onset\"\n\"a b.wav\",\"1,5\"\n\"ç.wav\",\"2e0\"\n",
           "My \"labels, 2020\n\nfilename, onset\n a b.wav , 1.5\nç.wav, 2,,\n",
           "\"filename\"\t\"onset\"\n\"1\"\t\"a b.wav\"\t1.5\n\"2\"\t\"ç.wav\"\t2\n",
           "\"filename\" \"onset\" \"note\"\n\"1\" \"a b.wav\" 1.5 NA\n\"2\" \"ç.wav\" 2 NA\n",
           "filename,onset\na b.wav,1.5\nNA,NA\nfilename,onset\nç.wav,2\n",
           "filename,onset,note\na b.wav,1.5,\"two,\nlines\"\nç.wav,2\n",
           "filename\tonset\ra b.wav\t1.5\rç.wav\t2\r",
       }) {
    EXPECT_EQ(parse_names_and_onsets(text), "a b.wav|1.5;ç.wav|2;") << text;
  }
}

TEST(Table, ErrorsNameLineAndCause) {
  const auto capture_parse_error = [](std::string_view text) {
    return capture_input_error([&] { parse_names_and_onsets(text); });
  };
  EXPECT_THAT(capture_parse_error("filename\tonset\na\t1\n\nb\tsoon\n"), HasSubstr("t.tsv:4: onset is 'soon'"));
  for (const char* onset : {"-1", "nan", "inf", "", "1.2.3", "1 2", "1e999", "1e9"}) {
    EXPECT_THAT(capture_parse_error(format_string("filename\tonset\na\t{}\n", onset)), HasSubstr("t.tsv:2: onset is"))
        << onset;
  }
  EXPECT_THAT(capture_parse_error("filename\tonset\n\"a\t1\nb\t2\n"), HasSubstr("t.tsv:2: a quote opens"));
  EXPECT_THAT(capture_parse_error("filename,onset\na,1,5\n"), HasSubstr("t.tsv:2: found 3 cells under 2 columns"));
  EXPECT_THAT(capture_parse_error("filename\tstart\na\t1\n"), HasSubstr("t.tsv:1: expected one 'onset' column"));
  EXPECT_THAT(capture_parse_error("filename\tonset\tOnset\na\t1\t2\n"), HasSubstr("expected one 'onset' column"));
  EXPECT_THAT(capture_parse_error("a\t1\n"), HasSubstr("found no header"));
  EXPECT_THAT(capture_parse_error(""), HasSubstr("found no header"));
  EXPECT_THAT(capture_parse_error("filename\tonset\ncaf\xe9\t1\n"), HasSubstr("t.tsv:2: this is not UTF-8"));
}

TEST(Table, StrayQuotesDoNotConsumeRowsOrCells) {
  const StringList notes = {"", "\"", "\"far", "5\"", "a \"b\" c", "\"a\" b", "\"\"", "\"closed\"", R"(""")"};
  for (int seed = 0; seed < 200; ++seed) {
    const auto sample_note = [&](int row, int column) {
      return notes[(RngKey(seed) / row / column).bits() % notes.size()];
    };
    std::string text = "filename\tnote\tonset\toffset\tcomment\n";
    std::string expected;
    for (int row = 0; row < 5; ++row) {
      text += format_string("{0}.wav\t{1}\t{0}\t9\t{2}\n", row, sample_note(row, 0), sample_note(row, 1));
      expected += format_string("{0}.wav|{0};", row);
    }
    ASSERT_EQ(parse_names_and_onsets(text), expected) << text;
  }
}

TEST(Table, RejectsPossibleThousandsSeparators) {
  const auto capture_validation_error = [](const std::string& first, const std::string& second) {
    const TemporaryDirectory directory;
    const Table table(directory.create_file("t.tsv", format_string("onset\tnote\n{}\t0.5\n{}\n", first, second)),
                      {"onset"});
    return capture_input_error([&] { table.validate_decimal_marks({0}); });
  };
  EXPECT_THAT(capture_validation_error("1,200", "10.5"),
              HasSubstr("t.tsv:2: '1,200' is ambiguous beside '10.5' at line 3"));
  EXPECT_THAT(capture_validation_error("10,5", "1.200"), HasSubstr("t.tsv:3: '1.200' is ambiguous"));
  EXPECT_THAT(capture_validation_error("950", "1,200"), HasSubstr("t.tsv:3: '1,200' is ambiguous"));
  for (const auto& [first, second] : {std::pair("1,200", "10,5"), {"1.200", "950"}, {"0,200", "10.5"}})
    EXPECT_THAT(capture_validation_error(first, second), HasSubstr("nothing was thrown")) << first;
}

TEST(Table, RejectsFileAboveSizeLimit) {
  const TemporaryDirectory directory;
  fs::resize_file(directory.create_file("t.tsv", "filename\n"), Table::kMaxBytes + 1);
  EXPECT_THAT(capture_input_error([&] { Table(directory / "t.tsv", {"filename"}); }),
              HasSubstr("the maximum for this file type"));
}

TEST(Table, EscapedCellsRoundTrip) {
  const std::string alphabet = "ab,;\"\t\n <>'";
  std::string text = "filename\tonset\n";
  std::string expected;
  for (int row = 0; row < 300; ++row) {
    std::string name;
    for (int i = 0; i < row % 7; ++i) name += alphabet[(RngKey(row) / i).bits() % alphabet.size()];
    name = format_string("{}{}z", row % 2 == 0 ? '"' : 'a', name);
    text += format_string("{}\t{}\n", escape_tsv_cell(name), row);
    expected += format_string("{}|{};", name, row);
  }
  EXPECT_EQ(parse_names_and_onsets(text), expected);
}

}  // namespace
}  // namespace sed
