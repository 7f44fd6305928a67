-- Made-up restaurants.
CREATE TABLE restaurants (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    cuisine TEXT NOT NULL COLLATE NOCASE,
    area TEXT NOT NULL COLLATE NOCASE,
    largest_table INTEGER NOT NULL,
    opens TEXT NOT NULL,
    closes TEXT NOT NULL,
    cab_fare INTEGER NOT NULL
);

INSERT INTO restaurants VALUES
    ('Casa Verde', 'Mexican', 'Old Town', 8, '12:00', '22:00', 7),
    ('Chez Odile', 'French', 'Old Town', 4, '18:00', '22:00', 7),
    ('Golden Wok', 'Chinese', 'Northgate', 10, '12:00', '23:00', 11),
    ('Koi House', 'Japanese', 'Harbour', 6, '17:00', '22:00', 12),
    ('Lemongrass', 'Thai', 'Northgate', 6, '12:00', '22:00', 10),
    ('Luca', 'Italian', 'Riverside', 6, '12:00', '22:30', 9),
    ('Olive Tree', 'Greek', 'Riverside', 6, '17:00', '23:00', 8),
    ('Saffron', 'Indian', 'Old Town', 8, '17:00', '23:00', 6),
    ('The Anchor', 'seafood', 'Harbour', 6, '12:00', '22:00', 12);
