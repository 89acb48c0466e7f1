"""Record what PyYAML, as Salt uses it, and jmespath answer to the inputs in testdata/."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import jmespath  # type: ignore
import salt.utils.yamlloader  # type: ignore
import yaml  # type: ignore

DATA = Path(__file__).parent / "testdata"

# Each scalar is also tried in these places.
PLACES = ["k: %s", "[%s]", "%s: v"]


def lines(name: str) -> list[str]:
    text = (DATA / name).read_text(encoding="utf-8")
    return [line for line in text.split("\n") if line]


def unescaped(line: str) -> str:
    return line.replace("⏎", "\n").replace("⇥", "\t").replace("␍", "\r")


def attempt(work: Callable[[], str]) -> str | None:
    try:
        return work()
    except Exception:
        return None


def load(text: str) -> object:
    return salt.utils.yamlloader.safe_load(text)


def dump(text: str, flow: bool) -> str:
    data = load(text)
    return str(yaml.dump(data, Dumper=yaml.CSafeDumper, default_flow_style=flow, allow_unicode=True, sort_keys=False))


def yaml_answers() -> Iterator[dict[str, str | None]]:
    texts = [unescaped(line) for line in lines("documents.txt")]
    texts += [place % scalar for scalar in lines("scalars.txt") for place in PLACES]
    for text in texts:
        yield {
            "input": text,
            "answer": attempt(lambda: repr(load(text))),
            "block": attempt(lambda: dump(text, False)),
            "flow": attempt(lambda: dump(text, True)),
        }


def jmespath_answers() -> Iterator[dict[str, str | None]]:
    document = json.loads((DATA / "document.json").read_text(encoding="utf-8"))
    for expression in lines("expressions.txt"):
        yield {"input": expression, "answer": attempt(lambda: repr(jmespath.search(expression, document)))}


def write(name: str, answers: Iterator[dict[str, str | None]]) -> None:
    text = "".join(json.dumps(answer, ensure_ascii=False) + "\n" for answer in answers)
    (DATA / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write("yaml.jsonl", yaml_answers())
    write("jmespath.jsonl", jmespath_answers())
