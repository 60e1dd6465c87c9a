//! Sharing a machine's cores and GPUs among its ranks.

use std::thread;

use blocks_kernels::DeviceChoice;

#[derive(Debug, Clone, Copy)]
pub struct Seat {
    /// Among the ranks of this machine.
    pub local_rank: usize,
    /// The ranks that are bound to the same cores as this one, itself included.
    pub sharing_cores: usize,
}

impl Seat {
    pub fn threads(self) -> usize {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        (cores / self.sharing_cores).max(1)
    }

    /// Ranks take the visible GPUs in turn, from the chosen one on. Slurm may show each only its own.
    pub fn device(self, choice: DeviceChoice, gpus: usize) -> DeviceChoice {
        let from = |first| DeviceChoice::Cuda(first + self.local_rank % (gpus - first));
        match choice {
            DeviceChoice::Auto if gpus > 0 => from(0),
            DeviceChoice::Cuda(first) if first < gpus => from(first),
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use DeviceChoice::{Auto, Cpu, Cuda};

    use super::*;

    #[test]
    fn a_rank_takes_the_gpu_of_its_place_on_the_machine() {
        let seat = Seat {
            local_rank: 3,
            sharing_cores: 1,
        };
        for (choice, gpus, taken) in [
            (Auto, 8, Cuda(3)),
            (Auto, 1, Cuda(0)),
            (Auto, 0, Auto),
            (Cuda(4), 8, Cuda(7)),
            (Cuda(4), 2, Cuda(4)),
            (Cpu, 8, Cpu),
        ] {
            assert_eq!(seat.device(choice, gpus), taken, "{choice:?} of {gpus}");
        }
    }
}
