//! The ranks of a job, over MPI. A call that fails ends the job, with the library's own message.

use std::rc::Rc;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::Result;
use blocks_train::Link;
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{
    Communicator, CommunicatorCollectives, Destination, MatchedReceiveVec, Root, Source,
};

use super::{Launch, Seat};

/// MPI's own waits spin, which would take the cores from rank 0 while it reads text or saves.
const SPINNING: Duration = Duration::from_millis(50);
const NAP: Duration = Duration::from_micros(500);

/// Dropping it waits for every rank, which a panic must not.
static UNIVERSE: Mutex<Option<Universe>> = Mutex::new(None);

struct World(SimpleCommunicator);

pub fn join(launch: &Launch) -> Result<(Rc<dyn Link>, Seat)> {
    let (universe, _) =
        mpi::initialize_with_threading(Threading::Funneled).expect("a process joins once");
    let world = universe.world();
    *UNIVERSE.lock().expect("no holder panics") = Some(universe);
    if world.size() as usize != launch.ranks {
        return Err(launch.refusal(
            &format!("MPI finds {}", world.size()),
            "use `srun --mpi=pmix`, or the `mpirun` of the MPI that blocks was built with",
        ));
    }
    let machine = world.split_shared(world.rank());
    let cores = machine.split_by_color(Color::with_value(first_core().unwrap_or(0)));
    let seat = Seat {
        local_rank: machine.rank() as usize,
        sharing_cores: cores.map_or(1, |ranks| ranks.size() as usize),
    };
    Ok((Rc::new(World(world)), seat))
}

/// Of those that the launcher has bound this rank to.
fn first_core() -> Option<i32> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let (_, list) = status.split_once("Cpus_allowed_list:")?;
    let first = list.split([',', '-', '\n']).next()?;
    first.trim().parse().ok()
}

/// Waits for the other ranks to leave too.
pub fn leave() {
    drop(UNIVERSE.lock().expect("no holder panics").take());
}

/// Ends every rank, wherever it is.
pub fn abort(code: u8) {
    SimpleCommunicator::world().abort(code.into())
}

impl Link for World {
    fn rank(&self) -> usize {
        self.0.rank() as usize
    }

    fn ranks(&self) -> usize {
        self.0.size() as usize
    }

    fn send(&self, to: usize, message: &[u8]) {
        self.0.process_at_rank(to as i32).send(message);
    }

    fn receive(&self, from: usize) -> Vec<u8> {
        let (sender, began) = (self.0.process_at_rank(from as i32), Instant::now());
        loop {
            match sender.immediate_matched_probe() {
                Some(message) => return message.matched_receive_vec().0,
                None if began.elapsed() < SPINNING => thread::yield_now(),
                None => thread::sleep(NAP),
            }
        }
    }

    fn broadcast(&self, values: &mut [f32]) {
        self.0.process_at_rank(0).broadcast_into(values);
    }

    fn sum(&self, values: &[f32], sums: &mut [f32]) {
        self.0.all_reduce_into(values, sums, SystemOperation::sum());
    }
}
