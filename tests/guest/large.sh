# shellcheck shell=sh
# What `init` records for test_large_guest.py.
nproc >processors
take auto taskset -c 15 steps 60

echo 2 >/proc/sys/kernel/perf_event_paranoid
as_nobody user "hotstack record -o user.hst steps 200"

# Lockdown cannot be lifted, so it comes last.
mount -t securityfs security /sys/kernel/security
echo confidentiality >/sys/kernel/security/lockdown
take locked-down steps 60
take locked-down-bpf --source bpf true
