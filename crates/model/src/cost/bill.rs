//! The bill of materials.

use super::{Parts, Price};
use crate::Result;
use crate::catalog::parts::{MediumKind, PriceRange};
use crate::cluster::Cluster;
use crate::design::{Cabling, Layout, Network, Role};
use crate::graph::Device;
use crate::settings::LinkLayer;

/// What kind of thing a line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    /// Switches.
    Switches,
    /// NICs.
    Nics,
    /// Copper and active cables, and fibres.
    Cables,
    /// Optics.
    Optics,
    /// Licences, for all the years of ownership.
    Licences,
    /// Fabric managers, racks, and the user's additions.
    Other,
}

impl Category {
    /// In lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Switches => "switches",
            Self::Nics => "nics",
            Self::Cables => "cables",
            Self::Optics => "optics",
            Self::Licences => "licences",
            Self::Other => "other",
        }
    }
}

/// So many of one part.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    /// What they are for.
    pub role: Role,
    /// What kind of thing they are.
    pub category: Category,
    /// The part's name.
    pub part: String,
    /// What it is, for people.
    pub description: String,
    /// How many are in use.
    pub installed: u64,
    /// How many more are kept on the shelf.
    pub spares: u64,
    /// The price of one.
    pub price: Price,
    /// What one draws.
    pub power_w: f64,
}

impl Line {
    /// How many to buy.
    pub fn quantity(&self) -> u64 {
        self.installed + self.spares
    }

    /// What they cost at the lowest price, the one that totals use, and the highest.
    pub fn range_usd(&self) -> [f64; 3] {
        self.price.range_usd.map(|usd| usd * self.quantity() as f64)
    }
}

/// Everything to buy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bill {
    /// By network, and then by category.
    pub lines: Vec<Line>,
}

/// Writes the lines of one network.
struct Clerk<'a> {
    cluster: &'a Cluster,
    role: Role,
    lines: &'a mut Vec<Line>,
}

impl Bill {
    pub(crate) fn new(cluster: &Cluster, layout: &Layout, cablings: &[Cabling]) -> Result<Self> {
        let mut lines = Vec::new();
        for (network, cabling) in layout.networks.iter().zip(cablings) {
            let mut clerk = Clerk { cluster, role: network.role, lines: &mut lines };
            clerk.hardware(network, cabling, &|_| true);
            clerk.licences(network, layout)?;
        }
        for extra in &layout.extras {
            let category = match (extra.role, &extra.part.rack_units) {
                (Role::Management, Some(_)) => Category::Switches,
                (Role::Management, None) => Category::Cables,
                _ => Category::Other,
            };
            let mut clerk = Clerk { cluster, role: extra.role, lines: &mut lines };
            clerk.service(category, &extra.part.name, extra.count.into())?;
        }
        let racks = layout.floor.racks.iter().filter(|rack| rack.hosts == 0).count();
        Clerk { cluster, role: Role::Site, lines: &mut lines }.service(
            Category::Other,
            "rack",
            racks as u64,
        )?;
        lines.extend(additions(&cluster.parts));
        lines.sort_by_key(|line| (line.role as u8, line.category));
        Ok(Self { lines })
    }

    /// The switches, NICs, cables and optics of the devices that are `present` in one network.
    pub(crate) fn of_hardware(
        cluster: &Cluster,
        network: &Network,
        cabling: &Cabling,
        present: &dyn Fn(Device) -> bool,
    ) -> Self {
        let mut lines = Vec::new();
        Clerk { cluster, role: network.role, lines: &mut lines }
            .hardware(network, cabling, present);
        Self { lines }
    }

    /// The total at the lowest prices, those that totals use, and the highest.
    pub fn range_usd(&self) -> [f64; 3] {
        [0, 1, 2].map(|at| self.lines.iter().fold(0.0, |sum, line| sum + line.range_usd()[at]))
    }

    /// The capital cost.
    pub fn usd(&self) -> f64 {
        self.range_usd()[1]
    }

    /// The capital cost of the `chosen` lines.
    pub(super) fn usd_of(&self, chosen: impl Fn(&Line) -> bool) -> f64 {
        self.lines
            .iter()
            .filter(|line| chosen(line))
            .fold(0.0, |sum, line| sum + line.range_usd()[1])
    }

    /// What everything installed draws.
    pub fn power_w(&self) -> f64 {
        self.lines.iter().map(|line| line.installed as f64 * line.power_w).sum()
    }
}

impl Clerk<'_> {
    fn hardware(&mut self, network: &Network, cabling: &Cabling, present: &dyn Fn(Device) -> bool) {
        let graph = &network.graph;
        let both = [&network.leaf, &network.upper];
        for model in &both[..if both[0].name == both[1].name { 1 } else { 2 }] {
            let is_one =
                |&id: &_| present(Device::Switch(id)) && network.model(id).name == model.name;
            let count = graph.switches().filter(is_one).count() as u64;
            let about = (&*model.description, &model.price_usd, model.power_w.value);
            self.add(Category::Switches, &model.name, about, count);
        }
        let nodes = self.cluster.machines.nodes;
        let mut cards: Vec<_> = (network.host_ports())
            .filter(|&(nic, host, _)| host < nodes && present(Device::Nic(nic)))
            .map(|(_, host, card)| (host, card))
            .collect();
        cards.dedup();
        let nic = &network.nic;
        let about = (&*nic.description, &nic.price_usd, nic.power_w.value);
        self.add(Category::Nics, &nic.name, about, cards.len() as u64);
        let joins_present = |cable: &crate::design::Cable| {
            present(graph.port(cable.port).device) && present(graph.neighbour(cable.port))
        };
        for (medium, count) in cabling.count(graph, joins_present) {
            let category = match medium.kind {
                MediumKind::MultimodeOptic | MediumKind::SingleModeOptic => Category::Optics,
                _ => Category::Cables,
            };
            self.add(
                category,
                &medium.name,
                (&medium.description, &medium.price_usd, medium.watts()),
                count,
            );
        }
    }

    fn licences(&mut self, network: &Network, layout: &Layout) -> Result<()> {
        let years = self.cluster.cost.years.ceil() as u64;
        let (name, count) = match network.link_layer() {
            LinkLayer::Ethernet => ("ethernet-licence", network.graph.switches().len() as u64),
            LinkLayer::Infiniband if network.role == Role::Compute && layout.manager_ports > 0 => {
                ("ufm-licence", self.cluster.machines.nodes.into())
            }
            LinkLayer::Infiniband => return Ok(()),
        };
        self.service(Category::Licences, name, count * years)
    }

    fn service(&mut self, category: Category, name: &str, count: u64) -> Result<()> {
        let service = self.cluster.parts.services.get(name)?;
        self.add(
            category,
            name,
            (&service.description, &service.price_usd, service.watts()),
            count,
        );
        Ok(())
    }

    fn add(
        &mut self,
        category: Category,
        name: &str,
        about: (&str, &PriceRange, f64),
        installed: u64,
    ) {
        let (description, range, power_w) = about;
        let share = if category < Category::Licences { self.cluster.cost.spares } else { 0.0 };
        self.lines.extend((installed > 0).then(|| Line {
            role: self.role,
            category,
            part: name.to_owned(),
            description: description.to_owned(),
            installed,
            spares: (installed as f64 * share).round() as u64,
            price: self.cluster.parts.price(name, range),
            power_w,
        }));
    }
}

fn additions(parts: &Parts) -> impl Iterator<Item = Line> {
    parts.additions.iter().map(|(name, &installed)| Line {
        role: Role::Site,
        category: Category::Other,
        part: name.clone(),
        description: "added by the quotes".to_owned(),
        installed,
        spares: 0,
        price: parts.quotes[name].clone(),
        power_w: 0.0,
    })
}
