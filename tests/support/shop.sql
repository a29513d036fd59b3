-- The shop that the manual's examples speak of, for MySQL, MariaDB and PostgreSQL.
create table customers (
    id int primary key, name varchar(20), email varchar(80), country char(2), password_hash char(8),
    visits int, source varchar(9)
);
create table orders (
    id int primary key, customer_id int, status varchar(9), price decimal(8, 2), quantity int, total decimal(8, 2),
    updated_at timestamp null
);
create table payments (id int primary key, amount decimal(8, 2));
create table products (id int primary key, name varchar(20));
create table stock (
    id int primary key, quantity int, reserved int, price decimal(8, 2), currency char(3), priced_at date, shelf char(2)
);
create table sessions (token char(8) primary key);
create view active_customers as select id, name from customers where country <> 'XX';

insert into customers values
    (1, 'Ann', 'Ann@Example.com', 'DE', '5f4dcc3b', 1, 'web'), (2, 'Bo', 'BO@example.com', 'XX', 'e10adc39', 2, 'web');
insert into orders values (1, 1, 'placed', 2.50, 2, 9.90, '2026-01-01'), (2, 1, 'draft', 1.00, 1, 5.90, '2026-01-01');
insert into payments values (1, 9.90), (2, 5.90);
insert into products values (1, 'tea'), (2, 'jam');
insert into stock values (1, 10, 0, 2.50, 'EUR', '2026-01-01', 'A1');
insert into sessions values ('d41d8cd9');
