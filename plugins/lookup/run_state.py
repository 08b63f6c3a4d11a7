# Copyright: The edgelab.boards maintainers
# GNU General Public License v3.0 or later (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
name: run_state
short_description: Read what the current run still has to do
description:
  - Internal to the collection's roles and playbooks.
options:
  _terms:
    description:
      - V(requires_round), for whether any build is open.
      - V(configuration), V(stacks) or V(deliveries), and then a host pattern to narrow to the hosts that this
        play of C(site) needs.
      - V(hosts_to_close), and then a host pattern to return only if one of its hosts has failed or needs a cleanup.
    required: true
"""

import re
from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils.builds.rounds import requires_round
from ..plugin_utils.settings.groups import BUILD_HOSTS
from ..plugin_utils.state.host import HostRunState
from ..plugin_utils.workflows.provision import PLAY_PHASES
from ..plugin_utils.workflows.report import IS_CLOSE_REQUIRED


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Any = None, **options: Any) -> list[bool | str]:
        if terms[0] == "requires_round":
            return [requires_round()]
        if terms[0] == "hosts_to_close":
            # All or none: after a play whose hosts have all failed, Ansible skips the rest of the admin's playbook.
            return ["!all" if IS_CLOSE_REQUIRED.load() is False else terms[1]]
        states = [HostRunState.load(host) for host in variables["groups"]["all"]]
        phases = set(PLAY_PHASES[terms[0]])
        pending = [state for state in states if not state.is_stopped and phases & {*state.list_phases(None)}]
        hosts = {state.host for state in pending}
        if pending and terms[0] == "stacks":
            hosts |= {
                *variables["groups"].get(BUILD_HOSTS, []),
                *[*state.named_builders for state in pending],
            }
        if terms[0] != "deliveries":
            # The run's tags may have skipped preflight.
            hosts |= {state.host for state in states if not (state.expected_phases or state.is_stopped)}
        # Unlike a group, a pattern does not outlive this playbook. A comma would end the pattern.
        names = [re.escape(state.host).replace(",", r"\x2c") for state in states if state.host in hosts]
        # An intersection, since excluding a host would also exclude a group of the same name.
        return [f"{terms[1].replace(':', ',')},&~(?:{'|'.join(names)})$" if names else "!all"]
