mod cases;
mod failures;
mod generators;
mod limits;
mod properties;
mod released;
mod settings;
mod skew;
