#include "config/toml.h"

#include "config/schema.h"
#include "config/shipped_configs.h"
#include "support/support.h"

namespace sed {
namespace {

std::string capture_toml_error(std::string_view text, const StringList& overrides = {}) {
  const TemporaryDirectory directory;
  return capture_input_error([&] { load_settings(directory.create_file("my.toml", text), overrides); });
}

TEST(Settings, ShippedConfigsRoundTripThroughToml) {
  const TemporaryDirectory directory;
  ASSERT_GE(get_shipped_configs().size(), 4);
  for (const auto& [name, text] : get_shipped_configs()) {
    const Settings settings =
        load_settings(name, {"stage1.learning_rate=1.2345678901234e-7", "data.root=/a \"b\" ç\\"});
    EXPECT_EQ(get_all_fields(load_settings(directory.create_file("round_trip.toml", to_toml(settings)))),
              get_all_fields(settings))
        << name;
  }
}

TEST(Settings, ShippedConfigsDoNotRepeatInheritedValues) {
  const TemporaryDirectory directory;
  for (const auto& [name, text] : get_shipped_configs()) {
    for (size_t equals_offset = text.find(" = "); equals_offset != std::string_view::npos;
         equals_offset = text.find(" = ", equals_offset + 1)) {
      std::string text_without_key(text);
      text_without_key.insert(text.rfind('\n', equals_offset) + 1, "#");
      EXPECT_NE(get_all_fields(load_settings(directory.create_file("without_key.toml", text_without_key))),
                get_all_fields(load_settings(name)))
          << text_without_key;
    }
  }
}

TEST(Settings, SmallConfigMatchesPyTorchBaseline) {
  const Json small_fields = get_all_fields(load_settings("small"));
  const Json expected = {{"model.width", 32},        {"model.dropout", 0.1},
                         {"model.gru_relu", false},  {"batch.strong", 4},
                         {"batch.weak", 4},          {"batch.unlabelled", 4},
                         {"stage1.epochs", 30},      {"stage1.steps_per_epoch", 50},
                         {"stage1.ramp_epochs", 3},  {"stage1.learning_rate", 1e-3},
                         {"stage1.ema_decay", 0.99}, {"stage1.teacher_noise", "none"},
                         {"stage2.folds", 5},        {"stage2.betas", {0.7, 1.0}}};
  for (const auto& [key, value] : expected.items()) EXPECT_EQ(small_fields[key], value) << key;
}

TEST(Settings, OverridesTakePrecedenceOverFileAndBaseConfig) {
  const TemporaryDirectory directory;
  std::ignore =
      directory.create_file("site/base.toml", "extends = 'small'\nseed = 3\ndata.root = 'audio'\nstage1.epochs = 7");
  const Settings settings =
      load_settings(directory.create_file("my.toml", "\ufeffextends = 'site/base.toml'\r\nseed = 4\r\n"),
                    {"stage1.epochs = 9", "precision=fp64", "data.edition=2019"});
  EXPECT_EQ(settings.model.width, 32);
  EXPECT_EQ(settings.seed, 4);
  EXPECT_EQ(settings.stage1.epochs, 9);
  EXPECT_EQ(settings.precision, "fp64");
  EXPECT_EQ(settings.data.edition, "2019");
  EXPECT_EQ(settings.data.root, directory / "site/audio");
}

TEST(Settings, OverrideAcceptsListWithOrWithoutBrackets) {
  EXPECT_THAT(load_settings("demo", {"stage2.betas=[0.5, 1]"}).stage2.betas, ElementsAre(0.5, 1.0));
  EXPECT_THAT(load_settings("demo", {"stage2.betas=0.5,1"}).stage2.betas, ElementsAre(0.5, 1.0));
  EXPECT_THAT(load_settings("demo", {"stage2.betas=0.5"}).stage2.betas, ElementsAre(0.5));
}

TEST(Settings, ErrorsNameLineAndExpectedValue) {
  EXPECT_THAT(capture_toml_error("seed = 1\n[stage1]\nepocs = 3"),
              AllOf(HasSubstr("my.toml:3"), HasSubstr("mean 'stage1.epochs'")));
  EXPECT_THAT(capture_toml_error("[stage1]\nwidth = 3"), HasSubstr("mean 'model.width'"));
  EXPECT_THAT(capture_toml_error("[stage1]\nepochs = '3'"),
              HasSubstr("my.toml:2: stage1.epochs is \"3\", but must be an integer"));
  EXPECT_THAT(capture_toml_error("stage1.epochs = 2.5"), HasSubstr("must be an integer"));
  EXPECT_THAT(capture_toml_error("model.dropout = nan"), HasSubstr("must be a number"));
  EXPECT_THAT(capture_toml_error("stage2.betas = [2]"), HasSubstr("must be a list"));
  EXPECT_THAT(capture_toml_error("stage2.betas = [1, 1.0]"), HasSubstr("duplicate value"));
  EXPECT_THAT(capture_toml_error("model.width = 20"), HasSubstr("multiple of 8"));
  EXPECT_THAT(capture_toml_error("\n\nseed = "), HasSubstr("my.toml:3"));
  EXPECT_THAT(capture_toml_error("extends = 'my.toml'"), HasSubstr("is circular"));
  EXPECT_THAT(capture_toml_error("", {"sed=1"}), HasSubstr("--set: there is no setting 'sed'. Did you mean 'seed'?"));
  EXPECT_THAT(capture_toml_error("", {"precision=half"}), HasSubstr("one of auto, bf16, fp32, fp64"));
  EXPECT_THAT(capture_toml_error("", {"seed"}), HasSubstr("expected key=value"));
  EXPECT_THAT(capture_input_error([] { load_settings("smal"); }), HasSubstr("dcase2022_efficientnet, demo, small"));
}

TEST(Settings, LabelRulesAndColumnsRoundTrip) {
  const TemporaryDirectory directory;
  const Settings settings = load_settings(directory.create_file("c.toml", R"toml([data.rename_labels]
    "Baby cry, \"infant\"" = "baby"
    "sp." = "other"
    [[data.sets]]
    role = "strong"
    audio = "a"
    columns = { onset = "Von (s)" })toml"),
                                          {"data.ignore_labels=wind"});
  EXPECT_EQ(settings.data.rename_labels.at("sp."), "other");
  EXPECT_THAT(settings.data.ignore_labels, ElementsAre("wind"));
  EXPECT_EQ(settings.data.sets.at(0).columns.at("onset"), "Von (s)");
  EXPECT_EQ(get_all_fields(load_settings(directory.create_file("round_trip.toml", to_toml(settings)))),
            get_all_fields(settings));
  EXPECT_THAT(capture_input_error([] { load_settings("small", {"data.rename_labels={a=1}"}); }),
              HasSubstr("a table of strings"));
}

}  // namespace
}  // namespace sed
