//! The binary as its users run it: shell lines in a fresh home.

mod announce;
mod autonomy;
mod backup;
mod chief;
mod claims;
mod conversations;
mod damage;
mod doctor;
mod envelope;
mod events;
mod guard;
mod index;
mod layers;
mod manual;
mod memory;
mod messaging;
mod setup;
mod signing;
mod states;
mod surroundings;
mod tasks;
mod transcripts;
mod upgrade;
mod watch;
mod workspace;
mod world;
