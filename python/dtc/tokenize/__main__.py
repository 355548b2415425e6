import os
import signal
import sys

from dtc.tokenize._command import main

# Transformers imports PyTorch if it can. That takes seconds, and tokenizers have no use for it.
sys.modules["torch"] = None  # type: ignore[assignment]
os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
# Leaving by an exception removes the unfinished output.
for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    if signal.getsignal(stop) != signal.SIG_IGN:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
sys.exit(main(sys.argv[1:]))
