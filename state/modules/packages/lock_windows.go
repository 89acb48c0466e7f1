package packages

func isLocked(string) bool { return false }
