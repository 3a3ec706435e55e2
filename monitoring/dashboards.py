"""Builds the Grafana dashboards with the Foundation SDK.

usage: SED_ENV=monitoring scripts/env python monitoring/dashboards.py
"""

from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models

DASHBOARD_DIRECTORY = Path(__file__).parent / "grafana/dashboards"
DATA_SOURCE = models.DataSourceRef(type_val="prometheus", uid="sed-prometheus")
RUN_SELECTOR = 'run="$run"'
STAGE1_SELECTOR = RUN_SELECTOR + ', model="stage1"'
STAGE2_SELECTOR = RUN_SELECTOR + ', model!="stage1"'
JOB_STATES = [("waiting", "#8a8f98"), ("running", "blue"), ("done", "green"), ("failed", "red")]

Panel = timeseries.Panel | stat.Panel | statetimeline.Panel


def format_rate_query(counter: str, extra_matchers: str = "") -> str:
    return f"rate(sed_{counter}_total{{{RUN_SELECTOR}{extra_matchers}}}[$__rate_interval])"


def make_query(expression: str, legend: str = "") -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(expression).legend_format(legend).ref_id("A")


def make_stat_panel(title: str, expression: str, unit: str = "none", decimals: int = 0) -> stat.Panel:
    panel = stat.Panel().title(title).datasource(DATA_SOURCE).unit(unit).decimals(decimals)
    panel.with_target(make_query(expression).instant())
    last_value = common.ReduceDataOptions().calcs(["lastNotNull"])
    return panel.reduce_options(last_value).color_mode(options.BigValueColorMode.NONE).span(6).height(4)


def make_time_series_panel(title: str, expression: str, legend: str, unit: str = "none") -> timeseries.Panel:
    panel = (
        timeseries.Panel().title(title).datasource(DATA_SOURCE).with_target(make_query(expression, legend)).unit(unit)
    )
    bottom_legend = common.VizLegendOptions().show_legend(True).placement(options.LegendPlacement.BOTTOM)
    return panel.legend(bottom_legend.display_mode(options.LegendDisplayMode.LIST)).min(0).span(12).height(8)


def make_job_state_panel() -> statetimeline.Panel:
    value_mappings = {
        str(i): models.ValueMappingResult(text=text, color=colour) for i, (text, colour) in enumerate(JOB_STATES)
    }
    state_query = make_query(f"max by (model) (sed_job_state{{{RUN_SELECTOR}}})", "{{model}}")
    panel = statetimeline.Panel().title("Job states").datasource(DATA_SOURCE).with_target(state_query)
    return (
        panel.mappings([models.ValueMap(options=value_mappings)]).merge_values(True).per_page(100).span(24).height(12)
    )


def make_training_panels() -> list[Panel]:
    score_query_prefix = f"max by (network, metric) (sed_score{{{STAGE1_SELECTOR}, metric=~"
    return [
        make_stat_panel("Stage 1 epoch", f"max(sed_epochs{{{STAGE1_SELECTOR}}})"),
        make_stat_panel(
            "Event F1", f'max(sed_score{{{STAGE1_SELECTOR}, network="student", metric="event_f1_macro"}})', decimals=3
        ),
        make_stat_panel("Clips per second", f"sum({format_rate_query('clips')})", decimals=1),
        make_stat_panel("Checkpoint age", f"max(sed_checkpoint_age_seconds{{{RUN_SELECTOR}}})", "s"),
        make_time_series_panel("Loss per step", f"max(sed_step_loss{{{STAGE1_SELECTOR}}})", "loss"),
        make_time_series_panel("Losses per epoch", f"max by (term) (sed_epoch_loss{{{STAGE1_SELECTOR}}})", "{{term}}"),
        make_time_series_panel(
            "Event F1 on the selection set", score_query_prefix + '"event_f1_macro"})', "{{network}}"
        ),
        make_time_series_panel(
            "Segment and intersection F1",
            score_query_prefix + '"(segment|intersection)_f1_macro"})',
            "{{network}}, {{metric}}",
        ),
        make_time_series_panel("Learning rate", f"max(sed_learning_rate{{{STAGE1_SELECTOR}}})", "rate", "sci"),
        make_time_series_panel("Steps per second", f"avg({format_rate_query('steps')})", "steps"),
    ]


def make_rank_panels() -> list[Panel]:
    rank_legend = "{{host}}, rank {{rank}}"
    phases = {
        "compute": "Compute",
        "all_reduce": "All-reduce, including waiting for other ranks",
        "data": "Data loading",
    }
    return [
        make_time_series_panel(
            "Time per phase", f"avg by (phase) ({format_rate_query('phase_seconds')})", "{{phase}}", "percentunit"
        ),
        make_time_series_panel("Clips per second", format_rate_query("clips"), rank_legend),
        *(
            make_time_series_panel(
                name, format_rate_query("phase_seconds", f', phase="{key}"'), rank_legend, "percentunit"
            )
            for key, name in phases.items()
        ),
        make_time_series_panel(
            "Time since the last batch",
            f"time() - sed_last_batch_timestamp_seconds{{{RUN_SELECTOR}}}",
            rank_legend,
            "s",
        ),
        make_time_series_panel("Memory", f"sed_memory_bytes{{{RUN_SELECTOR}}}", rank_legend + ", {{kind}}", "bytes"),
        make_time_series_panel("Checkpoint age", f"sed_checkpoint_age_seconds{{{RUN_SELECTOR}}}", rank_legend, "s"),
    ]


def make_grid_panels() -> list[Panel]:
    state_query = f"max by (model) (sed_job_state{{{RUN_SELECTOR}}})"
    f1_query = f'sed_score{{{STAGE2_SELECTOR}, metric="event_f1_macro"}}'
    return [
        *(make_stat_panel(f"Jobs {name}", f"sum({state_query} == bool {i})") for i, (name, _) in enumerate(JOB_STATES)),
        make_job_state_panel(),
        make_time_series_panel("Event F1 per β, mean over folds", f"avg by (beta) ({f1_query})", "β {{beta}}"),
        make_time_series_panel("Event F1 per job", f"max by (model) ({f1_query})", "{{model}}"),
        make_time_series_panel(
            "Loss per job", f'max by (model) (sed_epoch_loss{{{STAGE2_SELECTOR}, term="loss"}})', "{{model}}"
        ),
        make_time_series_panel("Completed epochs", f"max by (model) (sed_epochs{{{STAGE2_SELECTOR}}})", "{{model}}"),
    ]


def build_dashboards() -> dict[str, str]:
    """Returns the JSON text of each dashboard, keyed by file name."""
    run_variable = (
        dashboard.QueryVariable("run").label("Run").datasource(DATA_SOURCE).query("label_values(sed_stage, run)")
    )
    dashboard_links = dashboard.DashboardLink("sed_dist").type(models.DashboardLinkType.DASHBOARDS).tags(["sed_dist"])
    files = {}
    for name, panels in {
        "training": make_training_panels(),
        "ranks": make_rank_panels(),
        "grid": make_grid_panels(),
    }.items():
        builder = dashboard.Dashboard(f"sed_dist: {name}").uid(f"sed-{name}").tags(["sed_dist"]).time("now-1h", "now")
        builder.refresh("10s").with_variable(run_variable.refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED))
        builder.link(dashboard_links.include_vars(True).keep_time(True))
        for panel_id, panel in enumerate(panels, 1):
            builder.with_panel(panel.id(panel_id))
        files[f"{name}.json"] = JSONEncoder(sort_keys=True, indent=1).encode(builder.build()) + "\n"
    return files


if __name__ == "__main__":
    for file_name, text in build_dashboards().items():
        (DASHBOARD_DIRECTORY / file_name).write_text(text)
