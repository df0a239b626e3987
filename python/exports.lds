{
  global: tessera_*;
  local: *;
};
