/* Simulations that differ in their media, optodes or settings, and share one volume. */
#ifndef TURBID_INPUT_VARIATION_H
#define TURBID_INPUT_VARIATION_H

#include "input/reader.h"

/* Keeps what input_from_simulation will need. */
bool keep_settings(const Input *input, Simulation *simulation, Log *log);
/* turbid.h describes it. */
Input *input_from_simulation(const Simulation *simulation, Log *log);
/* Gives the simulation the volume of Input.base. Refuses an input that describes another one. */
bool share_volume(Reader *reader);

#endif
