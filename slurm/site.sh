# shellcheck shell=bash disable=SC2034 # submit.sh and job.sh read these
# Site-specific settings. Uncomment the lines that you need.
# submit.sh and sbatch.sh read this file. Before a plain sbatch, source it yourself, or do so in your profile.

# export SBATCH_PARTITION=gpu
# export SBATCH_ACCOUNT=my-project
# export SBATCH_TIMELIMIT=04:00:00
# export SBATCH_MEM_PER_NODE=32G

# GPUs. A job with GPUs runs the CUDA build, with one rank per GPU. Without them, it starts one rank per task.
# Export one of SBATCH_GPUS_PER_NODE=4, SBATCH_GRES=gpu:4, SBATCH_GPUS=4 and SBATCH_GPUS_PER_TASK=1.
# export SBATCH_GPUS_PER_NODE=4 SBATCH_CPUS_PER_GPU=4

# More options for each of submit.sh's jobs. A GPU request here replaces the one above. Preprocessing asks for no GPU.
# SED_PREPROCESS_OPTIONS=(--partition=cpu --cpus-per-task=16)
# SED_STAGE1_OPTIONS=(--nodes=2)
# SED_STAGE2_OPTIONS=(--nodes=2)
# SED_ARRAY_OPTIONS=(--gpus-per-node=1)
# SED_ENSEMBLE_OPTIONS=(--gpus-per-node=1)

# The MPI launcher. The default is the environment's mpirun.
# SED_LAUNCHER=(srun --mpi=pmix --kill-on-bad-exit)

# The maximum number of requeues per job. The default is 20.
# SED_MAX_REQUEUES=20

# Lets Prometheus scrape the ranks from another host. This exposes the metrics to the whole cluster network.
# SED_METRICS_HOST=0.0.0.0
