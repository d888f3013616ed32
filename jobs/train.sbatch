#!/bin/bash
# One training run, with a worker for each task, that outlasts time limits and pre-emption.
#
#   sbatch train.sbatch RUN_DIRECTORY DATA [flags of localsgd train]
#   sbatch --nodes=8 --ntasks-per-node=32 train.sbatch run data.svm --test test.svm
#
# If the job fails, submit the same command again: it continues from the last checkpoint.

#SBATCH --job-name=localsgd-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=01:00:00
##SBATCH --partition=NAME
##SBATCH --account=NAME

# Warn this script two minutes before the time limit, and keep the log when it starts again.
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

out=${1:?usage: sbatch train.sbatch RUN_DIRECTORY DATA [flags]}
requeues=5
stopping='' step=''

# Pass the warning on, and repeat it, since a rank that is still starting misses it.
trap 'stopping=yes; while kill -USR1 "$step"; do sleep 2; done 2>/dev/null &' USR1
# TERM reaches the ranks directly; stay alive while they save a checkpoint.
trap 'stopping=yes' TERM

# Under SBATCH_EXPORT=NONE a job lacks your PATH and modules. make install sets this directory.
PATH=$PATH:/usr/local/bin
# module load localsgd
# export SLURM_MPI_TYPE=pmix    # unless it is the site's default; pmi2 for MPICH

# --wait kills the other ranks soon after one has died; --kill-on-bad-exit would override it.
# --export=ALL passes on what was loaded above, even under SBATCH_EXPORT=NONE.
# The ring fence avoids a rare crash in MPI_Init across nodes.
srun --wait=5 --kill-on-bad-exit=0 --export=ALL,SLURM_PMIX_FENCE=ring --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
	localsgd train "${@:2}" --out "$out" --resume &
step=$!
# A signal ends the wait, but not the step.
while wait "$step"; code=$?; kill -0 "$step" 2>/dev/null; do :; done

# 0 is done, 3 diverged, and 75 stopped with a checkpoint. After a signal, MPICH's
# mpirun may give 0 for any of them, so only the summary can say that the run is done.
if ((code == 0)) && ! grep -qs '"status": "completed"' "$out/summary.json"; then
	code=75
	grep -qs '"status": "diverged"' "$out/summary.json" && code=3
fi
# Requeuing a job that was cancelled would bring it back, so ask whether it still runs.
if [[ $code == 75 || $stopping && $code != [03] ]] && ((${SLURM_RESTART_COUNT:-0} < requeues)) &&
	[[ $(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%T) == RUNNING ]]; then
	scontrol requeue "$SLURM_JOB_ID"
fi
exit "$code"
