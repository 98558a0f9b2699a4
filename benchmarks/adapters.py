"""Times the Python package against the C++ library, and a change on the page."""

import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import browser
import stepcast

# Each round times all three in turn, so that a slow spell of the machine hits them alike.
ROUNDS = 15
# From the keystroke to the frame after the one in which the new pipeline is in the page.
TIME_A_CHANGE = """
const [value, done] = arguments;
const input = document.querySelector('[name="parallel.tp"]');
const start = performance.now();
new MutationObserver((_, observer) => {
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
}).observe(document.querySelector("#pipeline"), {childList: true});
input.value = value;
input.dispatchEvent(new Event("input"));
"""


def call_often(count: int) -> float:
    return float(
        sum(stepcast.run("llama3-70b", {"parallel.tp": 8}).step_time_s for _ in range(count))
    )


def python_seconds(threads: int) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(call_often, [1000 // threads] * threads))
    return time.perf_counter() - start


def time_calls(build: Path) -> None:
    rounds = [
        (
            float(subprocess.check_output(build / "benchmarks/library_calls")),
            python_seconds(1),
            python_seconds(2),
        )
        for _ in range(ROUNDS)
    ]
    cpp, one, two = (statistics.median(times[column] for times in rounds) for column in range(3))
    overhead = statistics.median(times[1] / times[0] for times in rounds) - 1
    gain = statistics.median(times[1] / times[2] for times in rounds)
    print(
        f"1,000 calls, as medians of {ROUNDS} rounds: {cpp:.2f} s in C++, {one:.2f} s in Python "
        f"({overhead:+.0%}), {two:.2f} s on two threads ({gain:.2f} times one)"
    )


def time_page(build: Path) -> None:
    with browser.served(build / "stepcast") as address, browser.chromium() as driver:
        driver.get(address)
        browser.wait_until(lambda: driver.find_elements("css selector", "#pipeline svg"))
        times = [driver.execute_async_script(TIME_A_CHANGE, tp) for tp in ["8", "4"] * 20]
    print(
        f"A change on the page: {statistics.median(times):.0f} ms as a median, "
        f"and {max(times):.0f} ms at most"
    )


if __name__ == "__main__":
    time_calls(Path(sys.argv[1]))
    time_page(Path(sys.argv[1]))
