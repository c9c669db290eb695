"""A lifetime that can be renewed, for clouds where a machine lives exactly as long as its main process."""

import time

from desktop_agent.places.provider import ComputeError, Machine

LONGEST_SECONDS = 24 * 3600
_LEASE_PATH = "/tmp/desktop-agent-lease"
# Only the machine's own clock is read, so it need not agree with this computer's.
_WATCHDOG_SCRIPT = f"""now=$(date +%s); end=$((now + $0)); last=$((now + {LONGEST_SECONDS}))
while [ "$now" -lt "$end" ] && [ "$now" -lt "$last" ]; do
  sleep 1; now=$(date +%s); [ -r {_LEASE_PATH} ] && read -r later < {_LEASE_PATH} && end=$later
done"""


def build_main_command(lifetime: int) -> list[str]:
    return ["sh", "-c", _WATCHDOG_SCRIPT, str(lifetime)]


class LeasedMachine(Machine):
    def __init__(self, machine_id: str) -> None:
        self.id = machine_id
        self._started_at = time.time()

    def renew(self, seconds: int) -> None:
        if time.time() + seconds > self._started_at + LONGEST_SECONDS:
            raise ComputeError("The sandbox has reached its maximum lifetime of one day.")
        status, stderr = self.run(
            ["sh", "-c", f"echo $(($(date +%s) + {seconds})) > {_LEASE_PATH}"], 30, lambda _: None
        )
        if status:
            raise ComputeError(f"The sandbox's lifetime could not be extended: {stderr}")
