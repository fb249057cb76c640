"""The peak of the memory that all the processes of a command hold together, with each shared page counted once.

    python run/node_memory.py mpirun -n 16 hpclp predict GRAPH --per-vertex 10 --index ra-cc -o links.h5

It adds up their proportional set sizes (PSS) ten times a second, and needs Linux and psutil.
"""

import contextlib
import subprocess
import sys
import time

import psutil


def total_size(launcher: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.Error):  # processes end while they are being read
        for process in launcher.children(recursive=True):
            total += process.memory_full_info().pss
    return total


def main() -> None:
    command, peak = psutil.Popen(sys.argv[1:], stdout=subprocess.DEVNULL), 0
    while command.poll() is None:
        peak = max(peak, total_size(command))
        time.sleep(0.1)
    print(f"{peak / 2**30:.2f} GiB")
    sys.exit(command.returncode)


if __name__ == "__main__":
    main()
