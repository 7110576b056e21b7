/* turbid_run for a simulation with Session.Sensitivity. */
#ifndef TURBID_API_SENSITIVITY_H
#define TURBID_API_SENSITIVITY_H

#include "schedule/schedule.h"

/* On ranks other than 0, success is NULL with no error. */
Result *run_sensitivity(Resources resources, const Simulation *whole, Log *log);

#endif
