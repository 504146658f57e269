"""The plan of a `jacobians` job."""

from collections.abc import Iterator

from qrchub_core.errors import SpecError
from qrchub_core.kinds.jacobians.spec import JacobiansSpec
from qrchub_core.kinds.stability.spec import StabilityResult
from qrchub_core.learning.memory import model_bytes
from qrchub_core.learning.work import Member
from qrchub_core.numerics.work import Work
from qrchub_core.quantum.backends.parameter_shift import circuits_per_row
from qrchub_core.quantum.spec import Backend
from qrchub_core.runs.catalog import CachingCatalog
from qrchub_core.runs.plan import MemoryNeed
from qrchub_core.runs.series.stored_plan import StoredModelPlan
from qrchub_core.runs.stages import HardwarePlan, Stage

MAX_JACOBIAN_BYTES = 2**31

_LANES = 8


class JacobiansPlan(StoredModelPlan[JacobiansSpec]):
    def __init__(self, spec: JacobiansSpec, catalog: CachingCatalog) -> None:
        super().__init__(spec, catalog)
        if not isinstance(source := catalog.job_result(spec.model), StabilityResult):
            raise SpecError.at("model", "That job has no orbit. Give the id of a stability job.")
        model, self.source = source.model, source
        if model.known:
            message = "That model has known columns. Its job's array `jacobians` has its Jacobians."
            raise SpecError.at("model", message)
        self.member = model.kept[0] if spec.member == "auto" else spec.member
        self.state_size = model.reservoir.state_size(model.inputs)
        self.size = model.features + model.reservoir.memory_size(model.inputs)
        if self.member >= model.members:
            raise SpecError.at("member", f"The members are 0 to {model.members - 1}.")
        if spec.start + spec.steps > source.stored_steps:
            message = f"The stored orbit has steps 0 to {source.stored_steps - 1}."
            raise SpecError.at("steps", message)
        if spec.steps > (most := MAX_JACOBIAN_BYTES // (2 * 8 * self.size**2)):
            limit = f"One job stores at most {MAX_JACOBIAN_BYTES >> 30} GiB of Jacobians"
            raise SpecError.at("steps", f"{limit}: {most} steps at this size.")

    def memory(self) -> Iterator[MemoryNeed]:
        model, steps = self.running, self.source.stored_steps
        tangents, orbit = model.inputs + self.state_size, 2 * model.members * steps * model.inputs
        matrices = (self.spec.steps + _LANES) * self.size * 2 * (self.size + tangents)
        size = model_bytes(model, steps, tangents) + 8 * (orbit + matrices)
        yield MemoryNeed(size, "steps", "Ask for fewer steps.")

    def work(self) -> list[Work]:
        member, steps = Member.of_model(self.running, self.spec.steps), self.spec.steps
        matrix = self.size**2 * Work(flops=4 * member.inputs, elements=5, fresh_bytes=2 * 8)
        return [steps * (member.tangent_step(member.inputs + self.state_size) + matrix)]

    def measurements(self, backend: Backend) -> HardwarePlan:
        if (circuit := self.circuit(backend)).feedback:
            raise SpecError.at("backend", "A recurrent model's Jacobians can only be simulated.")
        rows = self.spec.steps * circuits_per_row(circuit)
        stage = Stage.of("the parameter shifts", backend, circuit, rows, 1, self.origin())
        return HardwarePlan(self.spec, "live", [stage])
