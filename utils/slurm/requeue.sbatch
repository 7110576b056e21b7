#!/bin/bash
# A run that is longer than the time limit, or on a partition where jobs are preempted. It saves
# before the limit, puts itself back in the queue, and carries on until it is done.
#
#     sbatch --gpus=1 requeue.sbatch -f head.json -n 1e12 -s head
#
#SBATCH --job-name=turbid-requeue
#SBATCH --output=%x-%j.log
#SBATCH --open-mode=append
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue

"${MCXCL:-mcxcl}" "$@" --checkpoint 600 --resume &
run=$!
out_of_time=false
trap 'signalled=true; out_of_time=true; kill -USR1 $run' USR1
trap 'signalled=true; kill -TERM $run' TERM

# A signal interrupts the wait, so wait again after each one.
signalled=true
while $signalled; do
    signalled=false
    wait $run
    status=$?
done

# 75: stopped and saved. After a TERM the job was cancelled, or Slurm requeues it itself.
if ((status == 75)) && $out_of_time; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
