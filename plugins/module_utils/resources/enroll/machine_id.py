"""A machine id that no other board has."""

import os
import uuid
from functools import partial
from typing import List

from ...core.files import read_text, write_text
from ...core.types import JsonObject, TypedDict
from ..base import Resource, Step
from ..units import run_systemctl
from .host_keys import IdentityDesiredState

MACHINE_ID, DBUS_MACHINE_ID = "/etc/machine-id", "/var/lib/dbus/machine-id"


class MachineIdSavedState(TypedDict, total=False):
    # The id that this resource generated.
    own: str


class MachineId(Resource[IdentityDesiredState, MachineIdSavedState, str]):
    name = "enroll_machine_id"

    def observe(self) -> str:
        return (read_text(MACHINE_ID) or "").strip()

    def plan(self, observed: str) -> List[Step]:
        is_inherited = self.desired_state["distrust_image"] and observed != self.saved_state.get("own")
        must_regenerate = is_inherited or observed in self.desired_state["shared"]
        steps = [Step("generate a new machine id", self._regenerate_id)] if must_regenerate else []
        if must_regenerate or self.record.unfinished:
            # journalctl uses the new id immediately. The network is not restarted: DHCP would change the address.
            restart = partial(run_systemctl, "try-restart", "systemd-journald.service")
            steps.append(Step("restart the journal", restart))
        return steps

    def _regenerate_id(self) -> None:
        self.saved_state["own"] = uuid.uuid4().hex
        self.save_state()
        has_dbus_copy = os.path.isfile(DBUS_MACHINE_ID) and not os.path.islink(DBUS_MACHINE_ID)
        for path in [DBUS_MACHINE_ID, MACHINE_ID] if has_dbus_copy else [MACHINE_ID]:
            write_text(path, self.saved_state["own"] + "\n", 0o444)

    def describe(self, observed: str) -> JsonObject:
        return {"machine_id": observed}

    def get_recordable_state(self) -> JsonObject:
        return {}
