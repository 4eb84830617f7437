//! The game: a hero who walks around a ring road, one step a frame.

use std::cell::RefCell;
use std::rc::Rc;

/// It borrows its road and holds an `Rc`, so it is neither `'static` nor `Send`.
pub(crate) struct Game<'a> {
    road: &'a mut [char],
    hero: usize,
    screen: Rc<RefCell<String>>,
}

pub(crate) enum Command {
    Look,
    Walk { steps: u32, taken: u32 },
}

/// Where a command stands after a frame.
pub(crate) enum Status {
    Working { done: u32, total: u32 },
    Finished(String),
}

impl<'a> Game<'a> {
    pub(crate) fn new(road: &'a mut [char]) -> Self {
        Self {
            road,
            hero: 0,
            screen: Rc::default(),
        }
    }

    /// Does one frame's worth of a command.
    pub(crate) fn advance(&mut self, command: &mut Command) -> Status {
        match command {
            Command::Look => Status::Finished(self.picture()),
            Command::Walk { steps, taken } if *taken < *steps => {
                self.road[self.hero] = ':';
                self.hero = (self.hero + 1) % self.road.len();
                *taken += 1;
                Status::Working {
                    done: *taken,
                    total: *steps,
                }
            }
            Command::Walk { .. } => Status::Finished(format!("The hero is at {}.", self.hero)),
        }
    }

    /// Shows the road when it has changed.
    pub(crate) fn draw(&self) {
        if self.screen.replace(self.picture()) != *self.screen.borrow() {
            eprintln!("{}", self.screen.borrow());
        }
    }

    fn picture(&self) -> String {
        let tiles = self.road.iter().enumerate();
        tiles
            .map(|(at, tile)| if at == self.hero { '@' } else { *tile })
            .collect()
    }
}
