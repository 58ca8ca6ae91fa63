"""What a public place needs: telling people apart, opening hours and manners."""
