mod cases;
mod failures;
mod properties;
