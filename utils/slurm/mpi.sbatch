#!/bin/bash
# One simulation over several nodes, with a rank for each GPU.
#
#     sbatch --nodes=4 --ntasks-per-node=4 --gpus-per-node=4 mpi.sbatch -f head.json -n 1e12 -s head
#
# A minute before the time limit the ranks save a checkpoint; submit it again to carry on.
# If the site's default does not suit your MPI, set SLURM_MPI_TYPE (see srun --mpi=list).
#
#SBATCH --job-name=turbid-mpi
#SBATCH --output=%x-%j.log
#SBATCH --time=1:00:00
#SBATCH --signal=USR1@60

# A rank that is killed, say for its memory, must not leave the others waiting.
# Some versions of srun do not inherit --cpus-per-task from sbatch.
exec srun --kill-on-bad-exit=1 ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
    "${MCXCL_MPI:-mcxcl-mpi}" "$@" --checkpoint 600 --resume
