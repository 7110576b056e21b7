"""The light that reaches a detector 15 mm away, at six wavelengths and two oxygen saturations."""

import math

import numpy as np

import turbid

PHOTONS = 500_000
HAEMOGLOBIN = 60e-6  # mol/l
# Rounded molar extinction coefficients of HbO2 and Hb, in 1/(cm mol/l), by wavelength in nm.
EXTINCTION = {
    690: (280, 2050),
    750: (520, 1400),
    780: (710, 1080),
    800: (820, 760),
    830: (970, 690),
    850: (1060, 690),
}


def absorption(wavelength: int, saturation: float) -> float:
    """In 1/mm."""
    oxygenated, deoxygenated = EXTINCTION[wavelength]
    extinction = saturation * oxygenated + (1 - saturation) * deoxygenated
    return math.log(10) * HAEMOGLOBIN * extinction / 10


tissue = turbid.Simulation(
    nphoton=PHOTONS,
    vol=np.ones((60, 50, 30), dtype=np.uint8),
    prop=[[0, 0, 1, 1], [0, 1, 0, 1.37]],
    srcpos=[22, 25, 0],
    srcdir=[0, 0, 1],
    detpos=[[37, 25, 0, 2]],
    issrcfrom0=1,
    tstart=0,
    tend=5e-9,
    tstep=5e-9,
    issave2pt=0,  # only the detector matters
)

print("   nm   SO2 50 %   SO2 90 %")
for wavelength in EXTINCTION:
    reduced_scattering = 1.0 * (wavelength / 800) ** -1.2
    # Absorption does not bend paths, so one run serves every saturation.
    result = tissue.run(prop=[[0, 0, 1, 1], [0, reduced_scattering, 0, 1.37]])
    shares = [
        turbid.reweight(result, [absorption(wavelength, saturation)]).sum().item()
        / result.attrs["launched_energy"]
        for saturation in (0.5, 0.9)
    ]
    print(f"{wavelength:5}   {shares[0]:.2e}   {shares[1]:.2e}")
