"""Runs the user's model through a stand-in: a copy of its modules that shares their weights.

Hooks, patches and evaluation mode go on the stand-in, so the user's own calls never meet them, in
any thread. It is made anew for each loan, and so follows a switched adapter or a new dtype.
"""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial, update_wrapper
from types import MethodType
from typing import Any, TypeVar

from torch import jit, nn
from transformers import PreTrainedConfig

T = TypeVar("T")

_locks: weakref.WeakKeyDictionary[nn.Module, threading.RLock] = weakref.WeakKeyDictionary()
# The stand-in of each module and configuration on loan to this thread, by the original's id.
_stand_ins: ContextVar[dict[int, Any]] = ContextVar("stand_ins")
_ABSENT = object()
_MAY_REFER = (nn.Module, PreTrainedConfig, MethodType, partial)


@contextmanager
def borrowed(model: nn.Module) -> Iterator[ExitStack]:
    """A scope in which `stand_in(model)` is in evaluation mode. Threads take turns."""
    with _locks.setdefault(model, threading.RLock()), ExitStack() as undo:
        made = dict(_stand_ins.get({}))
        if id(model) not in made:
            if not any(map(_irreplaceable, model.modules())):
                _copied(model, made)
            undo.callback(_stand_ins.reset, _stand_ins.set(made))
            for module in stand_in(model).modules():
                if module.training:
                    patch(undo, module, "training", False)
        yield undo


def stand_in(part: T) -> T:
    """What runs in place of a borrowed model, or of one of its modules or configurations."""
    copy: T = _stand_ins.get({}).get(id(part), part)
    return copy


def patch(undo: ExitStack, target: object, name: str, value: object) -> None:
    attrs = vars(stand_in(target))
    old = attrs.get(name, _ABSENT)
    undo.callback(lambda: attrs.pop(name) if old is _ABSENT else attrs.update({name: old}))
    attrs[name] = value


def override(undo: ExitStack, module: nn.Module, forward: Callable[..., Any]) -> None:
    """Replace what a module computes, inside any wrapper that `device_map` put around it."""
    patch(undo, module, "_old_forward" if "_old_forward" in vars(module) else "forward", forward)


def before(undo: ExitStack, module: nn.Module, hook: Callable[..., Any]) -> None:
    undo.enter_context(stand_in(module).register_forward_pre_hook(hook))


def after(undo: ExitStack, module: nn.Module, hook: Callable[..., Any]) -> None:
    undo.enter_context(stand_in(module).register_forward_hook(hook))


def _irreplaceable(module: nn.Module) -> bool:
    """Whether a model with this module has to stand in for itself."""
    if "layers_are_rescaled" in vars(module):
        return True  # RWKV rescales its weights in place, and a copy would take the note of it away
    # A function in place of `forward` holds on to the module, so a copy would run the original.
    replaced = "forward" in vars(module) and "_orig_mod" not in module._modules
    return replaced and not isinstance(module.forward, MethodType | partial)


def _copied(part: Any, made: dict[int, Any]) -> Any:
    if isinstance(part, MethodType):
        return MethodType(part.__func__, _copied(part.__self__, made))
    if isinstance(part, partial):  # how `device_map` wraps a module
        arguments = [_copied(argument, made) for argument in part.args]
        return update_wrapper(partial(_copied(part.func, made), *arguments, **part.keywords), part)
    if not isinstance(part, _MAY_REFER) or isinstance(part, jit.ScriptModule):
        return part
    if id(part) in made:
        return made[id(part)]
    if compiled := vars(part).get("_modules", {}).get("_orig_mod"):
        return made.setdefault(id(part), _copied(compiled, made))
    copy = made[id(part)] = object.__new__(type(part))
    attrs = vars(copy)
    for name, value in list(vars(part).items()):
        if isinstance(value, dict):  # of hooks, weights or modules
            attrs[name] = value.copy()
        else:
            attrs[name] = _copied(value, made) if isinstance(value, _MAY_REFER) else value
    attrs.pop("_compiled_call_impl", None)
    for name, module in attrs.get("_modules", {}).items():
        attrs["_modules"][name] = _copied(module, made)
    return copy
