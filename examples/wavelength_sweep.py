"""The reflectance spectrum of skin, from its make-up, at two oxygen saturations."""

import turbid

WAVELENGTHS = [500, 540, 560, 576, 600, 660, 760, 800, 900, 970]  # nm
# Mostly forward, with a little that is scattered straight back.
PHASE = {"Type": "tthg", "Weight": 0.95, "g1": 0.85, "g2": -0.5}


def skin(saturation: float) -> list[object]:
    shared = {"musp": {"a": 4.5, "b": 1.3}, "Phase": PHASE, "n": 1.4}
    epidermis = {"Melanin": 0.02, "Water": 0.2}
    dermis = {"Blood": 0.02, "Saturation": saturation, "Water": 0.65}
    return [[0, 0, 1, 1], epidermis | shared, dermis | shared]


spectra = [
    turbid.simulate(
        nphoton=20_000,
        wavelengths=WAVELENGTHS,
        prop=skin(saturation),
        layers=[{"Thickness": 0.1, "Tag": 1}, {"Thickness": 3, "Tag": 2}],
        srcpos=[0, 0, 0],
        srcdir=[0, 0, 1],
        issrcfrom0=1,
        issave2pt=0,
        seed=1,
    )["balance/incident_reflected"].sel(source=1)
    for saturation in (0.5, 0.9)
]

print("   nm   SO2 50 %   SO2 90 %")
for nm in WAVELENGTHS:
    print(f"{nm:5}", *(f"{spectrum.sel(wavelength=nm).item():10.3f}" for spectrum in spectra))
