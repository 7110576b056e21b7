"""Fits mua and musp of two layers to their reflectance by radius and time, with SciPy.

One run gives the reflectance and its derivatives. python3 two_layers.py writes two_layers.png.
"""

import functools

import matplotlib.pyplot as plt
import numpy as np
from scipy.linalg import inv, lstsq
from scipy.optimize import least_squares

import turbid

G = 0.0  # the quickest to simulate; close to the beam, real tissue needs its own
FEW, MANY = 5e5, 1e7  # photons
NAMES = ["mua, top", "mua, below", "musp, top", "musp, below"]
truth = np.array([0.1, 0.02, 2.0, 1.0])  # 1/mm
guess = np.array([0.04, 0.04, 1.4, 1.4])


def media(values):
    mua, musp = np.reshape(values, (2, 2))
    return [[0, 0, 1, 1], *([mua[i], musp[i] / (1 - G), G, 1.4] for i in range(2))]


tissue = turbid.Simulation(
    layers=[{"Thickness": 1, "Tag": 1}, {"Thickness": "_Inf_", "Tag": 2}],  # mm
    prop=media(guess),
    nphoton=FEW,
    issrcfrom0=1,
    srcpos=[0, 0, 0],
    srcdir=[0, 0, 1],
    # Without the time, the lower layer's mua can hardly be told from its musp.
    tallies=[{"Type": "reflectance", "Radius": [0, 12, 12], "Time": [0, 6e-10, 20]}],
    derivatives=True,
    issave2pt=0,
    minenergy=0.01,
)


@functools.cache
def reflectance(values, photons, seed=1):
    """The value and its error by time and radius, and the derivatives by the four values."""
    result = tissue.run(prop=media(values), nphoton=photons, seed=seed)
    value, error, d_mua, d_mus = (
        result[f"tallies/reflectance/{name}"].sel(source=1)
        for name in ("value", "value_error", "d_mua", "d_mus")
    )
    return value, error.values, np.dstack([d_mua, d_mus / (1 - G)])


# The "measurement" has photons of its own.
measured, error, _ = reflectance(tuple(truth), MANY, seed=1000)
light = (measured * measured.radius).values  # in proportion to that of a whole ring
bright = light > 3e-4 * light.max()
noise = error[bright] / measured.values[bright]


# Logarithms keep the values positive, and make the problem nearly linear.
def residuals(logs, photons):
    value, _, _ = reflectance(tuple(np.exp(logs)), photons)
    return np.log(value.values[bright] / measured.values[bright]) / noise


def jacobian(logs, photons):
    value, _, derivatives = reflectance(tuple(np.exp(logs)), photons)
    return derivatives[bright] * np.exp(logs) / (value.values[bright] * noise)[:, None]


# Few photons come close. From there the misfit is mostly noise, by which least_squares would
# reject good steps, so the last Gauss-Newton step, with many photons, is taken unchecked.
logs = least_squares(residuals, np.log(guess), jacobian, args=[FEW], max_nfev=7).x
slopes = jacobian(logs, MANY)
logs -= lstsq(slopes, residuals(logs, MANY))[0]
found = np.exp(logs)
# Relative standard errors. The model is as noisy as the measurement, which doubles the variance.
spread = np.sqrt(2 * np.diag(inv(slopes.T @ slopes)))
for name, true, fitted, sigma in zip(NAMES, truth, found, spread, strict=True):
    print(f"{name:12} {fitted:.4f} /mm for {true:.4f}: {fitted / true - 1:+.2%} +- {sigma:.2%}")

figure, (curves, misfit) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
shown = {
    "measured": (measured, "k."),
    "first guess": (reflectance(tuple(guess), FEW)[0], "C0:"),
    "fit": (reflectance(tuple(found), 4 * FEW)[0], "C1-"),
}
for label, (value, style) in shown.items():
    lines = curves.semilogy(1e12 * value.time, value.where(bright)[:, [1, 5, 9]], style)
    lines[0].set_label(label)
curves.set(xlabel="time (ps)", ylabel="reflectance, 1/(mm² s)")
curves.set_title("At 1.5, 5.5 and 9.5 mm from the beam", fontsize="medium")
curves.legend()
misfit.axhspan(-3, 3, color="0.9")
misfit.plot(NAMES, 100 * (guess / truth - 1), "x", label="first guess")
misfit.errorbar(NAMES, 100 * (found / truth - 1), 100 * spread, fmt=".", label="fit")
misfit.set(ylabel="off the truth (%); the band is 3 %")
misfit.legend()
figure.savefig("two_layers.png", dpi=90)
