mod cases;
mod failures;
mod generators;
mod limits;
mod properties;
mod skew;
