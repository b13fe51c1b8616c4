// With sized_free_library.c, a library whose branch targets are checked, and whose symbols the
// probe changes. The function is a landing pad and a return.
void does_nothing(void);

void does_nothing(void)
{
}
