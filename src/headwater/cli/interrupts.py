"""Makes Ctrl-C prompt, whatever a library is waiting for."""

import os
import signal
import threading
import time

# For a command to tidy up. All its work can be cut short safely.
_GRACE_SECONDS = 5


def heed_ctrl_c() -> None:
    if os.name != "posix":
        return
    heard, told = os.pipe()
    os.set_blocking(told, False)
    signal.set_wakeup_fd(told, warn_on_full_buffer=False)
    signal.signal(signal.SIGURG, lambda *_: None)
    threading.Thread(target=_watch, args=[heard, threading.get_ident()], daemon=True).start()


def _watch(heard: int, main: int) -> None:
    while os.read(heard, 1)[0] != signal.SIGINT:
        pass
    # Once Polars has loaded, Ctrl-C no longer breaks into a wait. Another signal does.
    signal.pthread_kill(main, signal.SIGURG)
    time.sleep(_GRACE_SECONDS)
    # Flows and the server have their own way of stopping.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        os.write(2, b"Aborted!\n")
        os._exit(1)
