// The package's sources use Node's Buffer and hashing where a host has them.
/// <reference types="node" />
