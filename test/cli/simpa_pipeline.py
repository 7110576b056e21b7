"""simpa_pipeline.py BINARY FOLDER forward|reflectance: runs in SIMPA's own environment.

A 16 x 10 x 12 mm block under a pencil beam, through simpa.simulate, into FOLDER/fields.npz.
"""

import sys
from pathlib import Path

import numpy as np
import simpa as sp
from simpa import Tags

binary, folder, model = sys.argv[1:]
settings = sp.Settings(
    {
        Tags.RANDOM_SEED: 4711,
        Tags.VOLUME_NAME: "block",
        Tags.SIMULATION_PATH: folder,
        Tags.SPACING_MM: 0.5,
        Tags.DIM_VOLUME_X_MM: 16,
        Tags.DIM_VOLUME_Y_MM: 10,
        Tags.DIM_VOLUME_Z_MM: 12,
        Tags.WAVELENGTHS: [800],
        Tags.GPU: False,
    }
)
tissue = sp.TissueLibrary().constant(mua=1, mus=100, g=0.9)  # per cm
background = sp.Settings({Tags.MOLECULE_COMPOSITION: tissue, Tags.STRUCTURE_TYPE: Tags.BACKGROUND})
settings.set_volume_creation_settings({Tags.STRUCTURES: sp.Settings({Tags.BACKGROUND: background})})
settings.set_optical_settings(
    {
        Tags.OPTICAL_MODEL_NUMBER_PHOTONS: 2e5,
        Tags.OPTICAL_MODEL_BINARY_PATH: binary,
        Tags.COMPUTE_DIFFUSE_REFLECTANCE: model == "reflectance",
        Tags.COMPUTE_PHOTON_DIRECTION_AT_EXIT: model == "reflectance",
    }
)
adapter = sp.MCXReflectanceAdapter if model == "reflectance" else sp.MCXAdapter
beam = sp.PencilBeamIlluminationGeometry(device_position_mm=np.array([8.0, 5.0, 0.0]))
sp.simulate([sp.ModelBasedAdapter(settings), adapter(settings)], settings, beam)

saved = sp.load_hdf5(settings[Tags.SIMPA_OUTPUT_FILE_PATH])
fields = saved[Tags.SIMULATIONS][Tags.OPTICAL_MODEL_OUTPUT_NAME]
np.savez(Path(folder) / "fields.npz", **{name: fields[name]["800"] for name in fields})
