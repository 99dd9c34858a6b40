"""``as_torch``. The forward pass is an ordinary launch, on the tensors' own device, and needs no JAX."""

from __future__ import annotations

import abc
import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kraise_lab.analysis import compiled_in
from kraise_lab.cache import Recent
from kraise_lab.errors import LaunchError
from kraise_lab.runtime import executor
from kraise_lab.runtime.arguments import Shaped, accept, on_host
from kraise_lab.runtime.backward import Backward, is_read
from kraise_lab.runtime.binding import Binding
from kraise_lab.runtime.functional import Launchable, Outputs, as_function, refuse_blank_inputs
from kraise_lab.runtime.settings import natural
from kraise_lab.runtime.torch_tensors import blank, cloned, copied, keep, kept, plain, torch

if TYPE_CHECKING:
    from kraise_lab.runtime.torch_bridge import Bridged

_DETACH = "{}.detach()"
_derivatives: Recent[Hashable, Bridged] = Recent(64)


def torch_function(
    launch: Launchable, outputs: object, max_trips: int | None, pairing: Mapping[str, Any]
) -> Callable[..., Any]:
    bound = None if max_trips is None else natural("max_trips", max_trips)
    backward = Backward.parse(launch.kernel, pairing)

    def results(args: Sequence[Any], wanted: Outputs) -> Sequence[Any]:
        if getattr(torch._C, "_are_functorch_transforms_active", bool)():
            raise LaunchError(
                "the transforms of torch.func do not apply to a kernel",
                hint="use torch.autograd.grad, or launch.as_jax() with JAX's transforms",
            )
        call = _Call(launch, args, bound)
        positions = wanted.positions(call.binding)
        final = call.results(_HandWritten(call, backward) if backward else None)
        return [final[n] if n in final else call.args[n].clone() for n in positions]

    return as_function(launch.kernel, outputs, results)


class _Call:
    def __init__(self, launch: Launchable, args: Sequence[Any], max_trips: int | None) -> None:
        names, own = launch.kernel.parameter_names, len(launch.kernel.own_names)
        tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
        self.device = next((tensor.device for tensor in tensors if tensor.is_cuda), torch.device("cpu"))
        self.args, self._blanks, self.max_trips = list(args[:own]), [], max_trips
        for n, arg in enumerate(self.args):
            if isinstance(arg, torch.Tensor):
                self.args[n] = plain(arg)
            elif (zeros := blank(names[n], arg, self.device)) is not None:
                self.args[n] = zeros
                self._blanks.append(n)
            else:
                self.args[n] = copied(names[n], arg, self.device)
        self.launch, spread = launch.spread(self.args, {})
        if self.launch.kernel is not launch.kernel:
            raise LaunchError("as_torch takes no tuple of arrays", hint="give each array a parameter")
        self.items = [accept(name, _detached(arg)) for name, arg in zip(names, spread, strict=True)]
        self.binding: Binding = executor.binding_of(launch.kernel, self.launch.settings, self.items)
        refuse_blank_inputs(self.binding, self._blanks)
        for n in self.binding.written:
            if n >= own:
                raise LaunchError(
                    f"{launch.kernel.name} writes `{names[n]}`, which it captures, and so is not pure",
                    hint="make it a parameter",
                )

    def results(self, rule: _Rule | None = None) -> dict[int, Any]:
        if torch.is_grad_enabled() and any(getattr(arg, "requires_grad", False) for arg in self.args):
            final = KernelFunction.apply(self, rule or _Raised(self), *self.args)
            return dict(zip(self.binding.written, final, strict=True))
        return self.run()

    def run(self, changed: Mapping[int, Any] | None = None) -> dict[int, Any]:
        """The arguments stay as they are. ``changed`` has tensors of our own, in place of some."""
        final = dict(changed or {})
        for n in self.binding.written:
            if n in self._blanks and changed is None:
                final[n] = self.args[n]
            elif n in self._blanks:
                final.setdefault(n, torch.zeros_like(self.args[n]))
            elif n not in final:
                final[n] = cloned(self.args[n])
        self.launch(*(final.get(n, self.items[n]) for n in range(len(self.args))))
        return {n: final[n] for n in self.binding.written}

    def is_blank(self, position: int) -> bool:
        return position in self._blanks


def _detached(arg: Any) -> Any:
    return arg.detach() if isinstance(arg, torch.Tensor) else arg


class _Rule(abc.ABC):
    """The derivative of one call. It holds no tensor, so that PyTorch can free those that it saves."""

    @abc.abstractmethod
    def to_save(self, call: _Call, final: Mapping[int, Any], wanted: Sequence[bool]) -> Sequence[Any]: ...

    @abc.abstractmethod
    def gradients(self, saved: Sequence[Any], wanted: Sequence[bool], cotangents: Sequence[Any]) -> list[Any]:
        """One for each argument, or None. There is a cotangent, or None, for each array that is written."""


class KernelFunction(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(ctx: Any, call: _Call, rule: _Rule, *args: Any) -> tuple[Any, ...]:
        final = call.run()
        # Zeros that were made for an output are among the inputs too, and PyTorch would return a view.
        final = {n: tensor.detach() for n, tensor in final.items()}
        ctx.rule = rule
        keep(ctx, rule.to_save(call, final, ctx.needs_input_grad[2:]))
        return tuple(final.values())

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        return None, None, *ctx.rule.gradients(kept(ctx), ctx.needs_input_grad[2:], cotangents)


class _Raised(_Rule):
    """JAX differentiates the raised kernel, and computes again what that needs of the forward pass."""

    def __init__(self, call: _Call) -> None:
        self._launch, self._binding, self._max_trips = call.launch, call.binding, call.max_trips
        self._fixed: dict[int, Any] = {}
        self._state: tuple[int, ...] = ()

    def to_save(self, call: _Call, final: Mapping[int, Any], wanted: Sequence[bool]) -> Sequence[Any]:
        binding, saved = self._binding, list(call.args)
        steering = compiled_in(binding.program).positions if binding.compiled else ()
        for n, item in enumerate(call.items[: len(saved)]):
            dtype = binding.parameters[n].dtype
            if n in final and not wanted[n] and (call.is_blank(n) or not is_read(binding, n)):
                self._fixed[n] = Shaped(item.shape, item.dtype)
            elif wanted[n] or n in binding.arrays:
                continue
            elif item is None or dtype.names or (n in steering and dtype.kind in "biu"):
                self._fixed[n] = _constant(saved[n])
            elif not isinstance(saved[n], torch.Tensor):
                saved[n] = dtype.type(item) if dtype.kind in "biu" else item
        # The compiled derivative holds the variables and the arrays that the kernel captures.
        captured = binding.values(call.items)[len(saved) :]
        self._state = tuple(zlib.crc32(array.tobytes()) for array in on_host(captured))
        return [None if n in self._fixed else value for n, value in enumerate(saved)]

    def gradients(self, saved: Sequence[Any], wanted: Sequence[bool], cotangents: Sequence[Any]) -> list[Any]:
        from kraise_lab.runtime.pure import Pure
        from kraise_lab.runtime.torch_bridge import Bridged

        fixed, written = self._fixed, self._binding.written
        key = self._binding, self._max_trips, repr(fixed), self._state
        if (bridged := _derivatives.get(key)) is None:
            # The forward pass has checked it, on the real data.
            pure = Pure(self._launch.replace(backend="xla", check=False), self._max_trips)

            def function(*operands: Any) -> Sequence[Any]:
                args = tuple(fixed.get(n, operand) for n, operand in enumerate(operands))
                return pure.call(pure.kernel.positional(args)).results(written)

            _derivatives[key] = bridged = Bridged(function)
        return bridged.gradients(saved, wanted, cotangents)


def _constant(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_constant, value))
    return accept("a scalar", value.detach().cpu())[()] if isinstance(value, torch.Tensor) else value


class _HandWritten(_Rule):
    def __init__(self, call: _Call, backward: Backward) -> None:
        self._backward, self._binding, self._max_trips = backward, call.binding, call.max_trips
        self._sources, self._device = backward.sources(call.binding, call.args), call.device
        self._types = {
            n: (x.shape, x.dtype, x.device) for n, x in enumerate(call.args) if isinstance(x, torch.Tensor)
        }

    def to_save(self, call: _Call, final: Mapping[int, Any], wanted: Sequence[bool]) -> Sequence[Any]:
        """What the backward kernel takes, and then for each output where it was left as it is."""
        values: dict[str, Any] = {"before": call.args, "after": final}
        saved = [values[kind][of] if kind in values else None for kind, of in self._sources]
        for n, tensor in final.items():
            is_plain = (
                wanted[n] and n not in self._backward.mappings.gradients and not is_read(self._binding, n)
            )
            left = [call.run({n: torch.full_like(tensor, v)})[n] == v for v in (0, 1) if is_plain]
            saved.append(left[0] & left[1] if left else None)
        return saved

    def gradients(self, saved: Sequence[Any], wanted: Sequence[bool], cotangents: Sequence[Any]) -> list[Any]:
        backward, mappings, written = self._backward, self._backward.mappings, self._binding.written
        live = {n: x for n, x in zip(written, cotangents, strict=True) if x is not None}
        for n in live.keys() - mappings.cotangents.keys():
            if live[n].any():
                raise backward.no_cotangent(n, _DETACH)
        for n, is_wanted in enumerate(wanted):
            if is_wanted and n not in mappings.gradients and is_read(self._binding, n):
                raise backward.no_gradient(n, _DETACH)
        args = []
        for (kind, of), value in zip(self._sources, saved, strict=False):
            if kind in ("cotangent", "zeros"):
                # A gradient by a plain number takes the outputs' type.
                shape, dtype, _ = self._types.get(of) or ((), *self._types[min(mappings.cotangents)][1:])
                if kind == "zeros":
                    value = (shape or 1, dtype)
                else:
                    value = live[of] if of in live else torch.zeros(shape, dtype=dtype, device=self._device)
            args.append(of if kind == "value" else value)
        call = _Call(backward.launch, backward.launch.kernel.positional(tuple(args)), self._max_trips)
        mappings.check_backward(call.binding)
        final = call.results()
        found = {
            n: final[at].reshape(self._types[n][0]).to(self._types[n][2])
            for n, at in mappings.gradients.items()
            if wanted[n]
        }
        for n, untouched in zip(written, saved[len(args) :], strict=True):
            if untouched is not None and n in live:
                found[n] = torch.where(untouched, live[n], 0)
        return [found.get(n) for n in range(len(wanted))]
