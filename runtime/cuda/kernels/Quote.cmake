# Writes FILE.inc, which is the text of FILE as a C++ string literal.
file(READ ${FILE} text)
file(WRITE ${FILE}.inc "R\"ptx(${text})ptx\"\n")
