//! Tasks that are worked on at another machine than their sender's. `sync::remote` carries what is said of them.

pub mod answers;
pub mod guest;
pub mod halt;
pub mod parcel;
pub mod pools;
pub mod presence;
pub mod sender;
