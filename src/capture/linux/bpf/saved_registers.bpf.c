// Runs in the kernel, for the one thread that its loader names. Writes out the user registers that
// the kernel saved when the thread last entered it. It reads no user memory.
#include "capture/linux/bpf/kernel_types.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

// The starts of the kernel's struct bpf_iter_meta and struct bpf_iter__task.
struct iteration {
    struct seq_file *output;
};

struct task_step {
    struct iteration *iteration;
    struct task_struct *task; // NULL after the last
};

SEC("iter/task")
int write_registers(struct task_step *step)
{
    struct task_struct *task = step->task;
    __u64 registers[SAVED_WORDS];
    if (task &&
        bpf_probe_read_kernel(registers, sizeof registers, (void *)bpf_task_pt_regs(task)) == 0)
        bpf_seq_write(step->iteration->output, registers, sizeof registers);
    return 0;
}
