//! Joins ORDERS (`order,customer,cents`) with CUSTOMERS (`customer,country`), and prints the sales
//! of each country.

use vonk::{BoxError, Conf, Context, Text};

fn parse_order(line: Text) -> Result<(u64, u64), BoxError> {
    match line.as_str().split(',').collect::<Vec<_>>()[..] {
        [_, customer, cents] => Ok((customer.parse()?, cents.parse()?)),
        _ => Err(format!("not an order: {line:?}").into()),
    }
}

fn parse_customer(line: Text) -> Result<(u64, Text), BoxError> {
    let (customer, country) = line.split_once(',').ok_or(format!("not a customer: {line:?}"))?;
    Ok((customer.parse()?, country))
}

fn main() -> vonk::Result<()> {
    vonk::init();
    let path = |position, sample: &str| std::env::args().nth(position).unwrap_or(sample.into());
    let sc = Context::new(Conf::new().app_name("Sales"))?;

    let orders = sc.text_file(path(1, "examples/data/orders.csv")).try_map(parse_order);
    let customers = sc.text_file(path(2, "examples/data/customers.csv")).try_map(parse_customer);
    let sales = orders
        .left_outer_join(&customers)
        .map(|(_, (cents, country))| (country.unwrap_or("unknown".into()), cents))
        .reduce_by_key(|a, b| a + b)
        .sort_by_key();

    for (country, cents) in sales.collect()? {
        println!("{country} {}.{:02}", cents / 100, cents % 100);
    }
    Ok(())
}
