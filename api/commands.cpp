// The table of commands.
