// A library that allocates through the C library, so that its name is not the innermost.
#pragma once

/// Keeps 100 strings of 6 bytes.
void tariff_load(void);
