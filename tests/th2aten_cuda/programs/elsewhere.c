int elsewhere(int new) { return new * new; }
