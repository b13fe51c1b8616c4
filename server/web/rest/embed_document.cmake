# Makes document.c, which holds the bytes of DOCUMENT.
file(READ ${DOCUMENT} hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(WRITE document.c "#include <stddef.h>
const unsigned char rest_document[] = {${bytes}};
const size_t rest_document_bytes = sizeof rest_document;
")
