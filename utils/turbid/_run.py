"""The calls that stand in for pmcx's."""

from typing import Any

from ._context import Progress, with_context
from ._pmcx_layout import pmcx_result
from ._request import Config, make_request
from ._simulation import simulate


def run(
    cfg: Config | None = None,
    *,
    progress: Progress | None = None,
    save: bool = False,
    **keywords: Any,
) -> dict[str, Any]:
    """Runs a simulation, and returns what pmcx.run returns: "flux", "stat", "detp" and so on.

    cfg is an MCX document (a dict, a JSON text or the path of a file) or a dict of pmcx's
    keywords. Further keywords override it.

    progress(photons_done, photons_total) is called about ten times a second. An exception that it
    raises stops the run, as Ctrl-C does. With save=True the output files are written too.
    """
    outcome = simulate(make_request(cfg, keywords), progress, save)
    return pmcx_result(outcome, named_columns=False)


def mcxlab(
    cfg: Config | None = None,
    *,
    progress: Progress | None = None,
    save: bool = False,
    **keywords: Any,
) -> dict[str, Any]:
    """As run, but "detp" and "traj" are dicts of named columns, as from pmcx.mcxlab."""
    outcome = simulate(make_request(cfg, keywords), progress, save)
    return pmcx_result(outcome, named_columns=True)


def gpuinfo() -> list[dict[str, Any]]:
    """A dict for each device of each runtime, the CPU included. Its "id" is what gpuid takes."""
    listing = with_context(lambda context: context.call_for_json("turbid_devices"))
    return [
        {
            "id": device["number"],
            "name": device["name"],
            "runtime": runtime["name"],
            "gpu": device["gpu"],
            "devcount": listing["count"],
            "globalmem": device["memory"],
            "sm": device["units"],
        }
        for runtime in listing["runtimes"]
        for device in runtime["devices"]
    ]
