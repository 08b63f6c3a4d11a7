"""Runs one step of a workflow on the controller."""

from collections.abc import Callable

from ..module_utils.core.types import JsonObject
from ..plugin_utils.settings.settings import Settings
from ..plugin_utils.state.run import RunValue, add_member
from ..plugin_utils.workflows.actions import FleetAction, is_lockstep, skip_task
from ..plugin_utils.workflows.benchmark.reporting import print_benchmark
from ..plugin_utils.workflows.build_steps import schedule_round
from ..plugin_utils.workflows.bundles.steps import export_bundle, import_named_bundle
from ..plugin_utils.workflows.report import print_table, record_failure
from ..plugin_utils.workflows.store_listing import print_store

# Each takes the settings, check mode and the task's other arguments.
STEPS: frozendict[str, Callable[..., JsonObject]] = frozendict(
    export_bundle=export_bundle,
    import_bundle=import_named_bundle,
    print_benchmark=print_benchmark,
    print_store=print_store,
    print_table=print_table,
    record_failure=record_failure,
    schedule_round=schedule_round,
)


class ActionModule(FleetAction):
    def execute(self, settings: Settings) -> JsonObject:
        arguments = dict(self._task.args)
        if self._task.run_once and not is_lockstep(self) and not self._is_last_host(settings):
            return skip_task("The last host to reach this task runs it.")
        return STEPS[arguments.pop("step")](settings, bool(self._task.check_mode), **arguments)

    def _is_last_host(self, settings: Settings) -> bool:
        """Stands in for run_once, which other strategies than linear ignore."""
        hosts = add_member(RunValue("arrivals", self._task._uuid), settings.variables["inventory_hostname"])
        return hosts >= set(settings.variables["ansible_play_hosts"])
