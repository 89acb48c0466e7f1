"""Answers the Salt process's requests, one at a time, until its input ends."""

from __future__ import annotations

import faulthandler
import io
import logging
import re
import signal
import sys
import traceback
from typing import Any, Dict

import salt_dunders
import salt_loader
from salt.exceptions import SaltException
from salt_link import BORROWING, link

Message = Dict[str, Any]


class WrongArguments(Exception):
    """The caller's fault, and not the function's."""


class Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            # Salt's loader tries unrelated modules in its search, and complains of each that is not for this machine.
            searching = record.name.startswith("salt.loader")
            link.send({"log": self.format(record), "level": "debug" if searching else record.levelname})
        except Exception:
            self.handleError(record)


initialised: set[tuple[str, str]] = set()


def initialise(reference: salt_loader.Reference) -> None:
    """Calls a state module's mod_init before each of its states, until it returns true."""
    key = (reference["name"], reference["path"])
    mod_init = None if key in initialised else salt_loader.function_of(reference, "mod_init")
    if mod_init is None or mod_init(salt_dunders.low.copy()):
        initialised.add(key)


def call(request: Message) -> Message:
    reference = request["module"]
    function = salt_loader.function_of(reference, request["function"])
    if function is None:
        return {"error": f"'{reference['name']}' has no function '{request['function']}'", "cause": "no function"}
    for other in salt_loader.loaded.values():
        vars(other.module)["__env__"] = request["saltenv"]
    if reference["kind"] == "states":
        initialise(reference)
    if reference["kind"] == "renderers":
        return {"return": run_renderer(function, *request["args"], **request["kwargs"])}
    try:
        result = function(*request["args"], **request["kwargs"])
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next is None:  # the function was never entered
            raise WrongArguments(str(error)) from None
        raise
    finally:
        retcode = salt_dunders.context.pop("retcode", 0)
    return {"return": result, "retcode": retcode}


def run_renderer(render: salt_loader.Function, data: Any, *args: Any, **kwargs: Any) -> Any:
    """Text passes between renderers as a file."""
    if render.__module__.endswith(".pyobjects") and "pyobjects_states" not in salt_dunders.context:
        # Left to itself it would know only the states that Python Salt can run on this machine.
        known = salt_dunders.context["pyobjects_states"] = {}
        for name in link.ask("states", all=True):
            module, _, function = name.partition(".")
            known.setdefault(module, {})[function] = None
    result = render(io.StringIO(data) if isinstance(data, str) else data, *args, **kwargs)
    return result.read() if hasattr(result, "read") else result


def render(request: Message) -> Message:
    variables = {
        "salt": salt_dunders.functions,
        "grains": salt_dunders.grains,
        "pillar": salt_dunders.pillar,
        "opts": salt_dunders.opts,
        **request["variables"],
    }
    reference = request["module"]
    module = salt_loader.execute(reference, link.ask("source", path=reference["path"]), variables)
    if not hasattr(module, "run"):
        raise SaltException("a Python template must define run()")
    return {"return": module.run()}


def gather_grains(request: Message) -> Message:
    if request["module"].get("borrowed"):
        import salt_borrow

        return {"return": salt_borrow.gather_grains()}
    module, _, declined = salt_loader.load(request["module"])
    grains: dict[Any, Any] = {}
    for function in salt_loader.public_functions(module).values() if declined is None else ():
        code = function.__code__
        try:
            if "grains" in code.co_varnames[: code.co_argcount]:
                result = function(grains={**salt_dunders.grains, **request["earlier"], **grains})
            else:
                result = function()
        except Exception as error:
            fault = explain(error)
            logging.error("A custom grain failed: %s:%s: %s", fault.get("file"), fault.get("line"), fault["error"])
            continue
        if isinstance(result, dict):
            grains.update(result)
    return {"return": grains}


def answer(request: Message) -> Message:
    if request["do"] == "describe":
        return {"return": salt_loader.describe(request["module"], request.get("function", ""))}
    if request["do"] == "inspect":
        import salt_inspect

        return {"return": salt_inspect.faults(link.ask("source", path=request["module"]["path"]))}
    return {"call": call, "render": render, "grains": gather_grains}[request["do"]](request)


def explain(error: BaseException) -> Message:
    """An exception as the host reports it: at the innermost line of the tree's own code."""
    if isinstance(error, WrongArguments):
        return {"error": str(error), "cause": "arguments"}
    if isinstance(error, salt_loader.NoSuchModule):
        return {"error": "Python Salt has no such module", "cause": "no module"}
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not re.match("<|.*/salt/loader/", frame.filename)]
    own = [frame for frame in frames if not frame.filename.startswith(sys.base_prefix + "/lib")] or frames
    fault: Message = {"error": f"{type(error).__name__}: {error}"}
    if own:
        fault.update(file=own[-1].filename, line=own[-1].lineno)
    if isinstance(error, SaltException):
        return {**fault, "error": str(error), "cause": "raised"}
    if isinstance(error, SyntaxError) and error.filename and not error.filename.startswith("<"):
        return {"error": f"SyntaxError: {error.msg}", "file": error.filename, "line": error.lineno}
    if isinstance(error, ModuleNotFoundError) and error.name and error.name.startswith("salt.") and not BORROWING:
        import salt_inspect

        fault["error"] = salt_inspect.lacking(error.name)
    if own:
        fault["error"] += f"\n    {own[-1].line}"
    for frame in reversed(own[-11:-1]):
        fault["error"] += f"\n  called at {frame.filename}:{frame.lineno}: {frame.line}"
    return fault


def serve() -> None:
    # A crash, or the signal that ends a hang, then prints the line that was running.
    faulthandler.enable()
    if hasattr(faulthandler, "register"):
        faulthandler.register(signal.SIGTERM, chain=True)
    logging.root.handlers[:] = [Forwarder()]
    for level in () if BORROWING else ("trace", "garbage", "profile"):
        setattr(logging.Logger, level, logging.Logger.debug)
    while True:
        request = link.request = link.receive()
        logging.root.setLevel(logging.DEBUG if request["debug"] else logging.INFO)
        salt_dunders.utilities.folders = request["utils"]
        sys.path.extend(folder for folder in request["utils"] if folder not in sys.path)
        salt_dunders.forget()
        try:
            link.send(answer(request))
        except (Exception, SystemExit) as error:
            link.send(explain(error))
