/* The board has more of both. The stack lies lowest, so that it cannot overflow into data. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 512K
  STACK : ORIGIN = 0x20000000, LENGTH = 24K
  RAM   : ORIGIN = 0x20006000, LENGTH = 104K
}

_stack_start = ORIGIN(STACK) + LENGTH(STACK);
_stack_end = ORIGIN(STACK);
