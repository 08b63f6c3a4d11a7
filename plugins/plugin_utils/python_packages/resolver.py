"""Resolves dependencies for a board's Python. pip would evaluate markers for the controller's."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import resolvelib
from packaging.requirements import Requirement
from packaging.version import Version

from ...module_utils.core.errors import ProvisioningError
from .candidates import Candidates, SourcePolicy
from .pins import ROOT, LockDetails, Pin, Provided
from .requirements import get_project

MAX_ROUNDS = 20000
# A project's name and extras.
type Identifier = tuple[str, tuple[str, ...]]
type ByIdentifier[T] = Mapping[Identifier, Iterator[T]]
type Cause = resolvelib.structs.RequirementInformation


@dataclass(frozen=True)
class Candidate:
    name: str
    version: str
    extras: frozenset[str]
    # None for a provided project.
    pin: Pin | None = field(compare=False)


class Obstacle(NamedTuple):
    """A requirement that cannot be met, and the projects that lead to it, nearest first."""

    requirement: Requirement
    required_by: tuple[str, ...] = ()


@dataclass
class Provider(resolvelib.AbstractProvider):
    candidates: Candidates
    constraints: Sequence[Requirement]
    provided: Mapping[str, Provided]
    _obstacles: dict[Candidate, Obstacle | None] = field(default_factory=dict)
    _dependencies: dict[Candidate, list[Requirement]] = field(default_factory=dict)

    def identify(self, requirement_or_candidate: Requirement | Candidate) -> Identifier:
        item = requirement_or_candidate
        return item.name if isinstance(item, Candidate) else get_project(item), tuple(sorted(item.extras))

    def get_preference(
        self,
        identifier: Identifier,
        information: ByIdentifier[Cause],
        backtrack_causes: list[Cause],
        **_: object,
    ) -> tuple[object, ...]:
        """Resolve conflicts and pins first, then upgrades and requested projects, so that they get the newest."""
        conflicting = {self.identify(cause.requirement) for cause in backtrack_causes}
        conflicting |= {self.identify(cause.parent) for cause in backtrack_causes if cause.parent}
        causes = list(information[identifier])
        is_pinned = any(item.operator == "==" for cause in causes for item in cause.requirement.specifier)
        is_upgraded, is_root = identifier[0] in self.candidates.upgraded, any(not c.parent for c in causes)
        return identifier not in conflicting, not is_pinned, not is_upgraded, not is_root, identifier

    def find_matches(
        self,
        identifier: Identifier,
        requirements: ByIdentifier[Requirement],
        incompatibilities: ByIdentifier[Candidate],
    ) -> Callable[[], Iterator[Candidate]]:
        required, rejected = list(requirements[identifier]), set(incompatibilities[identifier])
        return lambda: (
            candidate
            for candidate in self._iterate_candidates(identifier, required)
            if candidate not in rejected and not self._find_dependency_obstacle(candidate)
        )

    def _iterate_candidates(
        self, identifier: Identifier, requirements: list[Requirement]
    ) -> Iterator[Candidate]:
        name, extras = identifier[0], frozenset(identifier[1])
        requirements = requirements + self.list_constraints(name)
        if name in self.provided:
            if all(self.provided[name].satisfies(item.specifier) for item in requirements):
                yield Candidate(name, "", extras, None)
            return
        for pin in self.candidates.iterate_pins(name, requirements):
            if self.candidates.supports_python(pin):
                yield Candidate(name, pin["version"], extras, pin)

    def list_constraints(self, project: str) -> list[Requirement]:
        return [item for item in self.constraints if item.specifier and get_project(item) == project]

    def _find_dependency_obstacle(self, candidate: Candidate) -> Obstacle | None:
        """Return why `candidate` is part of no solution. resolvelib would find that out again for each parent."""
        if candidate not in self._obstacles:
            # A cycle is no obstacle.
            self._obstacles[candidate] = None
            dependencies = self._list_dependencies(candidate)
            # Provided projects first, since they need no index.
            ordered = sorted(dependencies, key=lambda item: get_project(item) not in self.provided)
            if obstacle := next(filter(None, map(self.find_obstacle, ordered)), None):
                self._obstacles[candidate] = obstacle._replace(
                    required_by=(*obstacle.required_by, candidate.name)
                )
        return self._obstacles[candidate]

    def find_obstacle(self, requirement: Requirement) -> Obstacle | None:
        """Return None if `requirement` alone can be met, and otherwise the obstacle of its best candidate."""
        first = None
        for candidate in self._iterate_candidates(self.identify(requirement), [requirement]):
            if not (obstacle := self._find_dependency_obstacle(candidate)):
                return None
            first = first or obstacle
        return first or Obstacle(requirement)

    def is_satisfied_by(self, requirement: Requirement, candidate: Candidate) -> bool:
        if not candidate.pin:
            return self.provided[candidate.name].satisfies(requirement.specifier)
        return not candidate.version or requirement.specifier.contains(candidate.version, prereleases=True)

    def get_dependencies(self, candidate: Candidate) -> list[Requirement]:
        version = f"=={Version(candidate.version)}" if candidate.version else ""
        base_project = [Requirement(candidate.name + version)] if candidate.extras else []
        return base_project + self._list_dependencies(candidate)

    def _list_dependencies(self, candidate: Candidate) -> list[Requirement]:
        if candidate not in self._dependencies:
            if candidate.pin:
                lines = self.candidates.read_metadata(candidate.pin).requires
            else:
                lines = list(self.provided[candidate.name].requires) if candidate.extras else []
            dependencies = self.candidates.indexes.environment.select_requirements(lines, candidate.extras)
            for item in dependencies:
                project = get_project(item)
                if item.url and not (self.candidates.is_direct(project) or project in self.provided):
                    cause = f"{candidate.name} requires {item.name} from a URL."
                    raise ProvisioningError(cause, f"If you trust it, add {item} to python_env_packages.")
                if candidate.name in self.candidates.base_projects:
                    self.candidates.base_projects.add(project)
            self._dependencies[candidate] = dependencies
        return self._dependencies[candidate]


def resolve_pins(
    candidates: Candidates,
    requirements: list[Requirement],
    constraints: list[Requirement],
    provided: Mapping[str, Provided],
) -> LockDetails:
    """Resolve `requirements` and the packages of `candidates.indexes`, with as few builds as its policy allows."""
    packages = candidates.indexes.packages
    candidates.base_projects.update(map(get_project, requirements))
    requirements = requirements + [
        candidates.add_direct(item) if item.url else item for item in packages.requirements
    ]
    constraints = constraints + [
        candidates.add_direct(item) if item.url else item for item in packages.constraints
    ]
    for project in filter(candidates.is_direct, provided):
        raise ProvisioningError(
            f"{project} is requested from a URL or a file, but {provided[project].supplier} provides it here.",
            "Name that wheel in the stack's own variable, and remove it from python_env_packages.",
        )
    while True:
        # As constraints, the requirements also narrow the search of a project's extras and of dead ends.
        provider = Provider(candidates, constraints + requirements, provided)
        try:
            result = resolvelib.Resolver(provider, resolvelib.BaseReporter()).resolve(
                requirements, MAX_ROUNDS
            )
            break
        except resolvelib.ResolutionImpossible as error:
            if candidates.source_policy is SourcePolicy.ALL or not candidates.has_skipped_sources:
                raise _explain_conflict(provider, error.causes) from None
            candidates.source_policy = SourcePolicy.ALL
        except resolvelib.ResolutionTooDeep:
            cause = "The Python requirements need too much backtracking."
            raise ProvisioningError(cause, "Pin versions in python_env_packages.") from None
    selected = [candidate for _, candidate in sorted(result.mapping.items())]
    pins = [candidate.pin for candidate in selected if candidate.pin and not candidate.extras]
    for pin in pins:
        if pin["name"] and not pin["sha256"]:
            candidates.indexes.download_file(pin)
    demands = [(item, ROOT) for item in requirements]
    demands += [
        (item, parent.name) for parent in selected if parent.pin for item in provider.get_dependencies(parent)
    ]
    on_provided = {(get_project(item), str(item.specifier), name) for item, name in demands}
    return LockDetails(
        wheels=pins, demands=[list(item) for item in sorted(on_provided) if item[0] in provided]
    )


def _explain_conflict(provider: Provider, causes: Iterable[Cause]) -> ProvisioningError:
    obstacles = []
    for cause in causes:
        obstacle = provider.find_obstacle(cause.requirement) or Obstacle(cause.requirement)
        parents = (*obstacle.required_by, *([cause.parent.name] if cause.parent else []))
        obstacles.append(obstacle._replace(required_by=parents))
    conflicts = set()
    for requirement, parents in obstacles:
        project = get_project(requirement)
        constraints = provider.list_constraints(project)
        if provided := provider.provided.get(project):
            for item, required_by in [(requirement, parents), *((item, ()) for item in constraints)]:
                if not provided.satisfies(item.specifier):
                    return provided.create_error(
                        project, str(item.specifier), ", for ".join(required_by) or ROOT
                    )
        chain = f" (for {', for '.join(parents)})" if parents else ""
        conflicts |= {f"{requirement.name}{requirement.specifier}{chain}"}
        conflicts |= {f"{item.name}{item.specifier}" for item in constraints}
        if project in provider.candidates.indexes.packages.hashes:
            conflicts.add(f"the --hash options of {project}")
    environment = provider.candidates.indexes.environment
    kinds = "wheel or source" if provider.candidates.builds else "wheel"
    return ProvisioningError(
        f"No {kinds} for {environment.target.arch} and Python {environment.python_full or environment.target.python} "
        f"satisfies {' and '.join(sorted(conflicts))}.",
        "Check the names and versions in python_env_packages, and the stacks' versions.",
    )
