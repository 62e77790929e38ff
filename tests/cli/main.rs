//! The binary as its users run it: shell lines in a fresh home.

mod autonomy;
mod doctor;
mod envelope;
mod messaging;
mod signing;
mod watch;
mod workspace;
mod world;
