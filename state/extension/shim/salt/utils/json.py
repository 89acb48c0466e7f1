"""JSON that leaves non-ASCII text as it is."""

import functools
import json

load = json.load
loads = json.loads
dump = functools.partial(json.dump, ensure_ascii=False)
dumps = functools.partial(json.dumps, ensure_ascii=False)
