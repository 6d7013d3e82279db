"""The usual methods that the defaults are measured against: `PEERS`, in a module per sensor."""
